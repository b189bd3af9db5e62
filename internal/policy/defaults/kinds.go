package defaults

import (
	"math"
	"strings"
)

const rbacGroup = "rbac.authorization.k8s.io"

// byKind holds nil for a kind that has no defaults.
var byKind = map[string]func(object){
	"ConfigMap":                           nil,
	"Endpoints":                           func(o object) { setAll(o, "subsets.ports", object{"protocol": "TCP"}) },
	"LimitRange":                          limitRange,
	"EndpointSlice.discovery.k8s.io":      func(o object) { setAll(o, "ports", object{"name": "", "protocol": "TCP"}) },
	"Namespace":                           namespace,
	"PersistentVolumeClaim":               claim,
	"PersistentVolume":                    persistentVolume,
	"HorizontalPodAutoscaler.autoscaling": autoscaler,
	"IngressClass.networking.k8s.io":      func(o object) { setAll(o, "spec.parameters", object{"scope": "Cluster"}) },
	"StorageClass.storage.k8s.io": func(o object) {
		set(o, object{"reclaimPolicy": "Delete", "volumeBindingMode": "Immediate"})
	},
	"Pod":                             pod,
	"PodTemplate":                     func(o object) { podSpec(ensure(o, "template.spec")) },
	"ReplicationController":           replicationController,
	"ResourceQuota":                   func(o object) { roundUp(o, "spec.hard") },
	"Secret":                          secret,
	"Service":                         service,
	"ServiceAccount":                  nil,
	"DaemonSet.apps":                  daemonSet,
	"Deployment.apps":                 deployment,
	"ReplicaSet.apps":                 func(o object) { workload(o, object{"replicas": int64(1)}) },
	"StatefulSet.apps":                statefulSet,
	"CronJob.batch":                   cronJob,
	"Job.batch":                       job,
	"Ingress.networking.k8s.io":       nil,
	"NetworkPolicy.networking.k8s.io": networkPolicy,
	"PodDisruptionBudget.policy":      nil,
	"PriorityClass.scheduling.k8s.io": func(o object) { set(o, object{"preemptionPolicy": "PreemptLowerPriority"}) },
	"RuntimeClass.node.k8s.io":        nil,
	"ClusterRole." + rbacGroup:        nil,
	"ClusterRoleBinding." + rbacGroup: binding,
	"Role." + rbacGroup:               nil,
	"RoleBinding." + rbacGroup:        binding,

	"CustomResourceDefinition.apiextensions.k8s.io":               customResourceDefinition,
	"MutatingWebhookConfiguration.admissionregistration.k8s.io":   mutatingWebhooks,
	"ValidatingWebhookConfiguration.admissionregistration.k8s.io": webhooks,
	"ValidatingAdmissionPolicy.admissionregistration.k8s.io":      admissionPolicy,
	"ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io": func(o object) {
		matchResources(o, "spec.matchResources")
	},
}

func workload(o, values object) (spec object) {
	spec = ensure(o, "spec")
	set(spec, values)
	podSpec(ensure(spec, "template.spec"))
	return spec
}

func rollingUpdate(strategy, values object) {
	set(strategy, object{"type": "RollingUpdate"})
	if strategy["type"] == "RollingUpdate" {
		set(ensure(strategy, "rollingUpdate"), values)
	}
}

func deployment(o object) {
	spec := workload(o, object{
		"replicas": int64(1), "revisionHistoryLimit": int64(10), "progressDeadlineSeconds": int64(600),
	})
	rollingUpdate(ensure(spec, "strategy"), object{"maxSurge": "25%", "maxUnavailable": "25%"})
}

func daemonSet(o object) {
	spec := workload(o, object{"revisionHistoryLimit": int64(10)})
	rollingUpdate(ensure(spec, "updateStrategy"), object{"maxSurge": int64(0), "maxUnavailable": int64(1)})
}

func statefulSet(o object) {
	spec := workload(o, object{
		"replicas": int64(1), "revisionHistoryLimit": int64(10), "podManagementPolicy": "OrderedReady",
	})
	if strategy := ensure(spec, "updateStrategy"); strategy["type"] == nil || strategy["rollingUpdate"] != nil {
		rollingUpdate(strategy, object{"partition": int64(0)})
	}
	set(ensure(spec, "persistentVolumeClaimRetentionPolicy"), object{"whenDeleted": "Retain", "whenScaled": "Retain"})
	for _, template := range all(spec, "volumeClaimTemplates") {
		set(template, object{"apiVersion": "v1", "kind": "PersistentVolumeClaim"})
		claim(template)
	}
}

func replicationController(o object) {
	spec := ensure(o, "spec")
	set(spec, object{"replicas": int64(1)})
	for _, template := range all(spec, "template") {
		podSpec(ensure(template, "spec"))
	}
	for _, labels := range all(spec, "template.metadata.labels") {
		set(spec, object{"selector": labels})
	}
	inheritLabels(o)
}

// inheritLabels gives a Job or ReplicationController without labels those of its template.
func inheritLabels(o object) {
	for _, labels := range all(o, "spec.template.metadata.labels") {
		if len(all(o, "metadata.labels")) == 0 {
			set(ensure(o, "metadata.labels"), labels)
		}
	}
}

func job(o object) {
	spec := workload(o, object{"completionMode": "NonIndexed", "suspend": false, "manualSelector": false})
	if spec["parallelism"] == nil {
		set(spec, object{"completions": int64(1), "parallelism": int64(1)})
	}
	if spec["backoffLimitPerIndex"] != nil {
		set(spec, object{"backoffLimit": int64(math.MaxInt32)})
	}
	if spec["podFailurePolicy"] != nil {
		set(spec, object{"podReplacementPolicy": "Failed"})
	}
	set(spec, object{"backoffLimit": int64(6), "podReplacementPolicy": "TerminatingOrFailed"})
	podFailurePolicy(spec)
	inheritLabels(o)
}

func podFailurePolicy(jobSpec object) {
	for _, condition := range all(jobSpec, "podFailurePolicy.rules.onPodConditions") {
		if condition["status"] == nil || condition["status"] == "" {
			condition["status"] = "True"
		}
	}
}

func cronJob(o object) {
	spec := ensure(o, "spec")
	set(spec, object{
		"concurrencyPolicy": "Allow", "suspend": false, "successfulJobsHistoryLimit": int64(3),
		"failedJobsHistoryLimit": int64(1),
	})
	podSpec(ensure(spec, "jobTemplate.spec.template.spec"))
	podFailurePolicy(ensure(spec, "jobTemplate.spec"))
}

func claim(o object) {
	claimSpec(ensure(o, "spec"))
	set(ensure(o, "status"), object{"phase": "Pending"})
}

func claimSpec(spec object) {
	set(spec, object{"volumeMode": "Filesystem"})
	roundUp(spec, "resources.limits", "resources.requests")
}

func persistentVolume(o object) {
	spec := ensure(o, "spec")
	set(spec, object{"persistentVolumeReclaimPolicy": "Retain", "volumeMode": "Filesystem"})
	set(ensure(o, "status"), object{"phase": "Pending"})
	diskSource(spec)
	roundUp(spec, "capacity")
}

func autoscaler(o object) {
	spec := ensure(o, "spec")
	set(spec, object{"minReplicas": int64(1)})
	if o["apiVersion"] == "autoscaling/v1" {
		set(spec, object{"targetCPUUtilizationPercentage": int64(80)})
		return
	}
	set(spec, object{"metrics": []any{object{"type": "Resource", "resource": object{
		"name": "cpu", "target": object{"type": "Utilization", "averageUtilization": int64(80)},
	}}}})
	every15Seconds := func(kind string, value int64) object {
		return object{"type": kind, "value": value, "periodSeconds": int64(15)}
	}
	for _, behavior := range all(spec, "behavior") {
		set(ensure(behavior, "scaleUp"), object{
			"selectPolicy": "Max", "stabilizationWindowSeconds": int64(0),
			"policies": []any{every15Seconds("Pods", 4), every15Seconds("Percent", 100)},
		})
		set(ensure(behavior, "scaleDown"),
			object{"selectPolicy": "Max", "policies": []any{every15Seconds("Percent", 100)}})
	}
}

func limitRange(o object) {
	for _, limit := range all(o, "spec.limits") {
		roundUp(limit, "max", "min", "default", "defaultRequest", "maxLimitRequestRatio")
		if limit["type"] != "Container" {
			continue
		}
		for _, step := range [][2]string{{"max", "default"}, {"default", "defaultRequest"}, {"min", "defaultRequest"}} {
			for _, values := range all(limit, step[0]) {
				set(ensure(limit, step[1]), values)
			}
		}
	}
}

func namespace(o object) {
	if name := ensure(o, "metadata")["name"]; name != nil {
		ensure(o, "metadata.labels")["kubernetes.io/metadata.name"] = name
	}
}

func service(o object) {
	spec := ensure(o, "spec")
	set(spec, object{"type": "ClusterIP", "sessionAffinity": "None"})
	for _, port := range all(spec, "ports") {
		set(port, object{"protocol": "TCP"})
		if target := port["targetPort"]; target == nil || target == int64(0) || target == "" {
			port["targetPort"] = port["port"]
		}
	}
	switch spec["sessionAffinity"] {
	case "ClientIP":
		set(ensure(spec, "sessionAffinityConfig.clientIP"), object{"timeoutSeconds": int64(10800)})
	case "None":
		delete(spec, "sessionAffinityConfig")
	}
	if spec["type"] != "ExternalName" {
		set(spec, object{"internalTrafficPolicy": "Cluster"})
	}
	if spec["type"] == "NodePort" || spec["type"] == "LoadBalancer" ||
		spec["type"] == "ClusterIP" && spec["externalIPs"] != nil {
		set(spec, object{"externalTrafficPolicy": "Cluster"})
	}
	if spec["type"] == "LoadBalancer" {
		set(spec, object{"allocateLoadBalancerNodePorts": true})
	}
}

func networkPolicy(o object) {
	spec := ensure(o, "spec")
	setAll(spec, "ingress.ports", object{"protocol": "TCP"})
	setAll(spec, "egress.ports", object{"protocol": "TCP"})
	types := []any{"Ingress"}
	if len(all(spec, "egress")) > 0 {
		types = append(types, "Egress")
	}
	set(spec, object{"policyTypes": types})
}

func binding(o object) {
	if ref := ensure(o, "roleRef"); ref["apiGroup"] == nil || ref["apiGroup"] == "" {
		ref["apiGroup"] = rbacGroup
	}
	for _, subject := range all(o, "subjects") {
		if subject["kind"] == "User" || subject["kind"] == "Group" {
			set(subject, object{"apiGroup": rbacGroup})
		}
	}
}

func customResourceDefinition(o object) {
	spec := ensure(o, "spec")
	for _, names := range all(spec, "names") {
		if kind, _ := names["kind"].(string); kind != "" {
			set(names, object{"singular": strings.ToLower(kind), "listKind": kind + "List"})
		}
	}
	set(spec, object{"conversion": object{"strategy": "None"}})
	setAll(spec, "conversion.webhook.clientConfig.service", object{"port": int64(443)})
	if spec["preserveUnknownFields"] == false {
		delete(spec, "preserveUnknownFields")
	}
}

func matchResources(o object, path string) {
	setAll(o, path, object{"matchPolicy": "Equivalent", "namespaceSelector": object{}, "objectSelector": object{}})
	for rules := range strings.FieldsSeq("rules resourceRules excludeResourceRules") {
		setAll(o, path+"."+rules, object{"scope": "*"})
	}
}

func webhooks(o object) {
	matchResources(o, "webhooks")
	setAll(o, "webhooks", object{"failurePolicy": "Fail", "timeoutSeconds": int64(10)})
	setAll(o, "webhooks.clientConfig.service", object{"port": int64(443)})
}

func mutatingWebhooks(o object) {
	webhooks(o)
	setAll(o, "webhooks", object{"reinvocationPolicy": "Never"})
}

func admissionPolicy(o object) {
	matchResources(o, "spec.matchConstraints")
	set(ensure(o, "spec"), object{"failurePolicy": "Fail"})
}
