// Package scan finds the objects of a cluster that break policies, whether or not these are installed.
package scan

import (
	"cmp"
	"context"
	"slices"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/plugin/simulate"
	"github.com/belay-k8s/belay/internal/policy"
	"github.com/belay-k8s/belay/internal/policy/match"
)

// A Finding is what one policy has against one object.
type Finding struct {
	kube.Object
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
	Scanned  int           `json:"scanned"`
	Excepted int           `json:"excepted"`
	Unseen   []kube.Unseen `json:"unseen"`
	// Idle names the policies that matched nothing, as one with a misspelt rule does.
	Idle []string `json:"-"`
}

type scanner struct {
	Report
	judge *simulate.Judge
}

// Run judges each stored object as it stands, with no mutation, as if it were being created. A policy that
// is only for updates sees one that changes nothing.
func Run(ctx context.Context, j *simulate.Judge, lister *kube.Lister, progress func(step string, done, total int)) (Report, error) {
	policies := slices.DeleteFunc(j.Policies(), func(p *policy.Policy) bool { return len(p.Source().Spec.Validations) == 0 })
	resources, err := lister.Resources(ctx, func(group string) bool {
		return slices.ContainsFunc(policies, func(p *policy.Policy) bool {
			return operationFor(p, func(rule policy.StoredRule) bool { return match.Contains(rule.APIGroups, group) }) != ""
		})
	})
	if err != nil {
		return Report{}, err
	}
	s := &scanner{judge: j, Report: Report{Findings: []Finding{}, Unseen: []kube.Unseen{}}}
	for _, p := range policies {
		s.Idle = append(s.Idle, p.Name())
	}
	// Each policy sees a resource once, in the first version that it names.
	seen := map[schema.GroupResource][]*policy.Policy{}
	for _, resource := range resources {
		var asked []question
		for _, p := range policies {
			operation := operationFor(p, func(rule policy.StoredRule) bool { return rule.Selects(resource.ForRules()) })
			if operation != "" && !slices.Contains(seen[resource.GroupResource()], p) {
				seen[resource.GroupResource()] = append(seen[resource.GroupResource()], p)
				asked = append(asked, question{p, operation})
			}
		}
		if len(asked) == 0 {
			continue
		}
		slices.SortStableFunc(asked, func(a, b question) int { return cmp.Compare(a.operation, b.operation) })
		count := 0
		err := lister.Each(ctx, resource, false, func(object map[string]any) error {
			count++
			progress("scanning "+resource.GroupResource().String(), count, 0)
			return s.examine(ctx, resource, object, asked)
		})
		if err != nil {
			return Report{}, err
		}
	}
	s.Unseen = append(s.Unseen, lister.Unseen...)
	return s.Report, nil
}

// A question is a policy, with the operation as which it judges a resource's objects.
type question struct {
	policy    *policy.Policy
	operation match.Operation
}

// operationFor returns CREATE, or else UPDATE, if the policy has a wanted rule for it.
func operationFor(p *policy.Policy, wanted func(policy.StoredRule) bool) match.Operation {
	for _, operation := range []match.Operation{admissionregistrationv1.Create, admissionregistrationv1.Update} {
		if slices.ContainsFunc(p.StoredRules(operation), wanted) {
			return operation
		}
	}
	return ""
}

func (s *scanner) examine(ctx context.Context, resource kube.Resource, object map[string]any, asked []question) error {
	scanned, excepted := false, false
	for _, q := range asked {
		result, matched, err := s.judge.JudgeStored(ctx, q.policy, resource.GroupVersionResource, object, q.operation)
		if err != nil {
			return err
		}
		if !matched {
			continue
		}
		scanned = true
		s.Idle = slices.DeleteFunc(s.Idle, func(name string) bool { return name == result.Policy })
		switch result.Outcome() {
		case policy.Excepted:
			excepted = true
		case policy.Fail, policy.Error:
			s.Findings = append(s.Findings, findingOf(resource.Identify(&unstructured.Unstructured{Object: object}), result))
		}
	}
	if scanned {
		s.Scanned++
	}
	if excepted {
		s.Excepted++
	}
	return nil
}

func findingOf(object kube.Object, result policy.Result) Finding {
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
