package policy

import (
	"slices"
	"strings"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/policy/match"
	"github.com/belay-k8s/belay/internal/policy/workload"
)

// containerLists returns the paths of the subject's lists of containers, if it is a Pod or a workload.
func (s subject) containerLists() [][]string {
	var template []string
	if w := workload.ForResource(s.groupResource()); w != nil {
		template = w.TemplatePath
	} else if !s.isCore("pods") {
		return nil
	}
	return workload.ContainerLists(template)
}

func imageOf(container any) string {
	fields, _ := container.(map[string]any)
	return jsonvalue.At[string](fields, "image")
}

func runsImage(patterns []string) func(container any) bool {
	return func(container any) bool {
		image := imageOf(container)
		return slices.ContainsFunc(patterns, func(pattern string) bool {
			prefix, isPrefix := strings.CutSuffix(pattern, match.Wildcard)
			return image == pattern || isPrefix && strings.HasPrefix(image, prefix)
		})
	}
}

func (s subject) hasImage(patterns []string) bool {
	return slices.ContainsFunc(s.containerLists(), func(path []string) bool {
		return slices.ContainsFunc(jsonvalue.At[[]any](s.current(), path...), runsImage(patterns))
	})
}

// withoutImages returns the subject without the containers that run these images.
func (s subject) withoutImages(patterns []string) subject {
	if len(patterns) == 0 {
		return s
	}
	for _, path := range s.containerLists() {
		for _, object := range []*map[string]any{&s.object, &s.old} {
			containers := jsonvalue.At[[]any](*object, path...)
			if slices.ContainsFunc(containers, runsImage(patterns)) {
				*object = jsonvalue.With(*object, slices.DeleteFunc(slices.Clone(containers), runsImage(patterns)),
					path...)
			}
		}
	}
	return s
}

// withImagesBack puts what withoutImages took from the subject's object into a mutated one, in its old places.
func (s subject) withImagesBack(mutated map[string]any, patterns []string) map[string]any {
	if len(patterns) == 0 {
		return mutated
	}
	for _, path := range s.containerLists() {
		for i, container := range jsonvalue.At[[]any](s.object, path...) {
			if runsImage(patterns)(container) {
				others := jsonvalue.At[[]any](mutated, path...)
				mutated = jsonvalue.With(mutated, slices.Insert(slices.Clone(others), min(i, len(others)), container),
					path...)
			}
		}
	}
	return mutated
}
