package main

import (
	"context"
	"encoding/json"
	"fmt"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/test/e2e"
)

func newPolicy(name, group, resource string) v1alpha1.Policy {
	return v1alpha1.Policy{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.PolicyKind},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: v1alpha1.PolicySpec{MatchConstraints: &admissionregistrationv1.MatchResources{
			ResourceRules: []admissionregistrationv1.NamedRuleWithOperations{
				{RuleWithOperations: admissionregistrationv1.RuleWithOperations{
					Operations: []admissionregistrationv1.OperationType{admissionregistrationv1.Create},
					Rule: admissionregistrationv1.Rule{
						APIGroups: []string{group}, APIVersions: []string{"v1"}, Resources: []string{resource},
					},
				}},
			},
		}},
	}
}

func newException(name string, policies ...string) *v1alpha1.PolicyException {
	return &v1alpha1.PolicyException{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.PolicyExceptionKind},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1alpha1.PolicyExceptionSpec{Policies: policies, Reason: "It is part of a benchmark."},
	}
}

func validating(name, group, resource, expression string) v1alpha1.Policy {
	policy := newPolicy(name, group, resource)
	policy.Spec.Validations = []admissionregistrationv1.Validation{
		{Expression: expression, Message: "it breaks " + name},
	}
	return policy
}

// podPolicies validate the two Pods that the benchmark captures.
// Only the first policy allows one Pod and refuses the other.
func podPolicies() []v1alpha1.Policy {
	ofEachContainer := []string{
		"c.image.matches('^[a-z./]+:v[0-9]+$')",
		"c.image.split('/')[0] in ['images.example', 'mirror.example']",
		"c.imagePullPolicy != 'Never'",
		"has(c.livenessProbe)",
		"size(c.name) <= 32",
		"has(c.resources.requests) && has(c.resources.limits)",
		"quantity(c.resources.requests.cpu).compareTo(quantity('2')) <= 0",
		"c.securityContext.runAsUser >= 1000",
		"c.securityContext.capabilities.drop.exists(d, d == 'ALL')",
		"!has(c.securityContext.procMount)",
		"c.ports.all(p, p.containerPort > 1024)",
		"!c.env.exists(e, e.name.contains('TOKEN') && has(e.value))",
		"c.volumeMounts.all(m, !m.mountPath.startsWith('/proc'))",
	}
	expressions := []string{
		"!has(object.spec.nodeName)",
		"!has(object.spec.hostAliases)",
		"object.spec.terminationGracePeriodSeconds <= 300",
		"object.spec.dnsPolicy in ['ClusterFirst', 'Default']",
		"object.spec.volumes.all(v, has(v.emptyDir) || has(v.projected) || has(v.configMap))",
		"object.metadata.labels.exists(k, k.endsWith('/name'))",
		"object.metadata.labels.all(k, size(object.metadata.labels[k]) > 0)",
	}
	for i, test := range ofEachContainer {
		ofEachContainer[i] = "object.spec.containers.all(c, " + test + ")"
	}
	var policies []v1alpha1.Policy
	for i, expression := range append(ofEachContainer, expressions...) {
		policies = append(policies, validating(fmt.Sprintf("pods-%02d", i), "", "pods", expression))
	}
	return policies
}

// otherPolicies are 180 on six resources that are not Pods.
func otherPolicies() []v1alpha1.Policy {
	var policies []v1alpha1.Policy
	for _, on := range [][2]string{
		{"", "configmaps"}, {"", "services"}, {"", "persistentvolumeclaims"},
		{"apps", "deployments"}, {"batch", "jobs"}, {"networking.k8s.io", "ingresses"},
	} {
		for i := range 30 {
			policies = append(policies, validating(fmt.Sprintf("%s-%02d", on[1], i), on[0], on[1],
				fmt.Sprintf("!object.metadata.?labels.orValue({}).exists(k, k.startsWith('retired-%d/'))", i)))
		}
	}
	return policies
}

// mutations returns five mutating policies, of both patch types. Each of them changes the Pod.
func mutations() []v1alpha1.Policy {
	var policies []v1alpha1.Policy
	add := func(mutation admissionregistrationv1.Mutation) {
		policy := newPolicy(fmt.Sprintf("mutation-%d", len(policies)), "", "pods")
		policy.Spec.Mutations = []admissionregistrationv1.Mutation{mutation}
		policies = append(policies, policy)
	}
	for _, expression := range []string{
		"Object{metadata: Object.metadata{labels: {'cost-centre': 'retail'}}}",
		"Object{spec: Object.spec{containers: object.spec.containers.map(c, Object.spec.containers{name: c.name, " +
			"image: 'mirror.example/' + c.image})}}",
		"Object{spec: Object.spec{initContainers: [Object.spec.initContainers{name: 'mesh', " +
			"image: 'mirror.example/mesh:v1', restartPolicy: 'Always'}]}}",
	} {
		add(admissionregistrationv1.Mutation{
			PatchType:          admissionregistrationv1.PatchTypeApplyConfiguration,
			ApplyConfiguration: &admissionregistrationv1.ApplyConfiguration{Expression: expression},
		})
	}
	for _, expression := range []string{
		"[JSONPatch{op: 'add', path: '/spec/nodeSelector', value: {'pool': 'general'}}]",
		"[JSONPatch{op: 'add', path: '/spec/containers/0/env/-', value: {'name': 'REGION', 'value': 'north'}}]",
	} {
		add(admissionregistrationv1.Mutation{
			PatchType: admissionregistrationv1.PatchTypeJSONPatch,
			JSONPatch: &admissionregistrationv1.JSONPatch{Expression: expression},
		})
	}
	return policies
}

// apply takes anything that marshals to an object with its kind.
func apply[T any](ctx context.Context, cluster *e2e.Cluster, objects []T) error {
	list, err := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": objects})
	if err != nil {
		return err
	}
	return cluster.Kubectl(ctx, string(list), "apply", "--server-side", "-f", "-").Err()
}

func isReady(policy v1alpha1.Policy) bool {
	return policy.Status.ObservedGeneration == policy.Generation &&
		meta.IsStatusConditionTrue(policy.Status.Conditions, v1alpha1.ConditionReady)
}

// install applies policies, and waits until all that the cluster has are Ready.
func install(ctx context.Context, cluster *e2e.Cluster, policies []v1alpha1.Policy) error {
	if err := apply(ctx, cluster, policies); err != nil {
		return err
	}
	return e2e.Poll(ctx, func() error {
		var list v1alpha1.PolicyList
		if err := cluster.Client.List(ctx, &list); err != nil {
			return err
		}
		for _, policy := range list.Items {
			if !isReady(policy) {
				return fmt.Errorf("the Policy %s is not Ready: %+v", policy.Name, policy.Status.Conditions)
			}
		}
		return nil
	})
}
