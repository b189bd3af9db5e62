// Package scan finds the objects of a cluster that break policies, whether or not these are installed.
package scan

import (
	"context"
	"slices"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay-k8s/belay/internal/plugin/inventory"
	"github.com/belay-k8s/belay/internal/plugin/simulate"
	"github.com/belay-k8s/belay/internal/policy"
)

// A Finding is what one policy has against one object.
type Finding struct {
	inventory.Object
	Policy string `json:"policy"`
	// Outcome is fail or error.
	Outcome  policy.Outcome `json:"outcome"`
	Messages []string       `json:"messages"`
	// Actions are what the policy would do about it.
	Actions []policy.Action `json:"actions"`
}

// A Report is the result of a scan.
type Report struct {
	Findings []Finding `json:"results"`
	// Scanned counts the objects that some policy matched, and Excepted those that an exception covers.
	Scanned  int             `json:"scanned"`
	Excepted int             `json:"excepted"`
	Gaps     []inventory.Gap `json:"unseen"`
	// Idle names the policies that matched nothing, as one with a misspelt rule does.
	Idle []string `json:"-"`
}

type scanner struct {
	Report
	judge *simulate.Judge
}

// Run judges each stored object as it stands, with no mutation, as if it were being created. A policy that
// is only for updates sees one that changes nothing.
func Run(ctx context.Context, j *simulate.Judge, cluster *inventory.Inventory, progress func(step string, done, total int)) (Report, error) {
	policies := slices.DeleteFunc(j.Policies(), func(p *policy.Policy) bool { return len(p.Source().Spec.Validations) == 0 })
	resources, err := cluster.Resources(ctx, func(group string) bool {
		return slices.ContainsFunc(policies, func(p *policy.Policy) bool {
			return hasRule(p, func(rule admissionregistrationv1.RuleWithOperations) bool {
				return inventory.Lists(rule.APIGroups, group)
			})
		})
	})
	if err != nil {
		return Report{}, err
	}
	s := &scanner{judge: j, Report: Report{Findings: []Finding{}, Gaps: []inventory.Gap{}}}
	for _, p := range policies {
		s.Idle = append(s.Idle, p.Name())
	}
	// Each policy sees a resource once, in the first version that it names.
	seen := map[schema.GroupResource][]*policy.Policy{}
	for _, resource := range resources {
		asked := map[admissionregistrationv1.OperationType][]string{}
		for _, p := range policies {
			if operation := operationFor(p, resource); operation != "" && !slices.Contains(seen[resource.GroupResource()], p) {
				seen[resource.GroupResource()] = append(seen[resource.GroupResource()], p)
				asked[operation] = append(asked[operation], p.Name())
			}
		}
		if len(asked) == 0 {
			continue
		}
		count := 0
		err := cluster.Each(ctx, resource, false, func(object map[string]any) error {
			count++
			progress("scanning "+resource.GroupResource().String(), count, 0)
			return s.examine(ctx, resource, object, asked)
		})
		if err != nil {
			return Report{}, err
		}
	}
	s.Gaps = append(s.Gaps, cluster.Gaps...)
	return s.Report, nil
}

func hasRule(p *policy.Policy, fits func(admissionregistrationv1.RuleWithOperations) bool) bool {
	return slices.ContainsFunc(p.Hooks(), func(hook policy.Hook) bool { return !hook.Mutating && slices.ContainsFunc(hook.Rules, fits) })
}

var operations = []admissionregistrationv1.OperationType{admissionregistrationv1.Create, admissionregistrationv1.Update}

func operationFor(p *policy.Policy, resource inventory.Resource) admissionregistrationv1.OperationType {
	for _, operation := range operations {
		if hasRule(p, func(rule admissionregistrationv1.RuleWithOperations) bool {
			return resource.In(rule.Rule) && inventory.Lists(rule.Operations, operation)
		}) {
			return operation
		}
	}
	return ""
}

func (s *scanner) examine(ctx context.Context, resource inventory.Resource, object map[string]any, asked map[admissionregistrationv1.OperationType][]string) error {
	stored := &unstructured.Unstructured{Object: object}
	var results []policy.Result
	for _, operation := range operations {
		if len(asked[operation]) == 0 {
			continue
		}
		request := simulate.Request{Resource: resource.GroupVersionResource, Object: object}
		if operation == admissionregistrationv1.Update {
			request.Old = object
		}
		decision, err := s.judge.Validate(ctx, request)
		if err != nil {
			return err
		}
		results = append(results, slices.DeleteFunc(decision.Results, func(r policy.Result) bool { return !slices.Contains(asked[operation], r.Policy) })...)
	}
	if len(results) > 0 {
		s.Scanned++
	}
	if slices.ContainsFunc(results, func(r policy.Result) bool { return r.Outcome() == policy.Excepted }) {
		s.Excepted++
	}
	owner := metav1.GetControllerOf(stored)
	for _, result := range results {
		s.Idle = slices.DeleteFunc(s.Idle, func(name string) bool { return name == result.Policy })
		// The template of a Deployment's ReplicaSet or a CronJob's Job is its owner's to mend.
		if owner != nil && (owner.Kind == "Deployment" || owner.Kind == "CronJob") {
			result.Violations = slices.DeleteFunc(result.Violations, func(v policy.Violation) bool { return v.Template })
		}
		if outcome := result.Outcome(); outcome == policy.Fail || outcome == policy.Error {
			s.Findings = append(s.Findings, findingOf(resource.Identify(stored), result))
		}
	}
	return nil
}

func findingOf(object inventory.Object, result policy.Result) Finding {
	finding := Finding{Object: object, Policy: result.Policy, Outcome: result.Outcome(), Actions: []policy.Action{}}
	for _, v := range result.Violations {
		if finding.Actions = v.Actions; v.Error {
			v.Message = v.Field + ": " + v.Message
		}
		finding.Messages = append(finding.Messages, v.Message)
	}
	finding.Messages = append(finding.Messages, result.Ignored...)
	return finding
}
