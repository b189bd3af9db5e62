package audit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// maxRememberedJobs bounds what a jobList keeps for a namespace. Running more jobs costs far more than selecting them.
const maxRememberedJobs = 64

// A jobList is jobs in the order of their policies' names, indexed so that an object costs only the jobs that select
// its namespace. It is for one goroutine. The zero value is empty.
type jobList struct {
	all   []*job
	names sets.Set[string]
	// managedFields is set if it is for any job.
	managedFields bool
	byNamespace   map[string]selection
}

// A selection is the jobs that select one version of a namespace.
type selection struct {
	resourceVersion string
	jobs            []*job
}

func newJobList(jobs []*job) jobList {
	l := jobList{all: jobs, names: make(sets.Set[string], len(jobs)), byNamespace: map[string]selection{}}
	for _, j := range jobs {
		l.names.Insert(j.Name())
		l.managedFields = l.managedFields || j.managedFields
	}
	return l
}

func (l jobList) includes(policy string) bool { return l.names.Has(policy) }

// within returns those of the jobs whose policies are in another list too.
func (l jobList) within(other jobList) jobList {
	return newJobList(slices.DeleteFunc(slices.Clone(l.all), func(j *job) bool { return !other.includes(j.Name()) }))
}

// selecting returns the jobs that may match something in a namespace. For nil that is all of them.
func (l jobList) selecting(namespace *corev1.Namespace) []*job {
	if namespace == nil || len(l.all) == 0 {
		return l.all
	}
	if known, ok := l.byNamespace[namespace.Name]; ok && known.resourceVersion == namespace.ResourceVersion {
		return known.jobs
	}
	jobs := l.selectingLabels(namespace.Labels)
	if len(jobs) <= maxRememberedJobs {
		l.byNamespace[namespace.Name] = selection{namespace.ResourceVersion, jobs}
	}
	return jobs
}

func (l jobList) selectingLabels(namespace map[string]string) (jobs []*job) {
	for _, j := range l.all {
		if j.SelectsNamespace(namespace) {
			jobs = append(jobs, j)
		}
	}
	return jobs
}
