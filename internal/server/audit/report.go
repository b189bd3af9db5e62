package audit

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	reportsv1alpha1 "github.com/openreports/reports-api/apis/openreports.io/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay-k8s/belay/internal/policy"
)

const (
	// reportName is that of each Report and of the ClusterReport, and their source.
	reportName = "belay"
	// digestAnnotation stands for a report's content, so that no leader needs to read or keep that.
	digestAnnotation = "reports.belay.dev/digest"

	maxResults     = 500
	maxResultBytes = 256 << 10
)

var results = map[policy.Outcome]reportsv1alpha1.Result{policy.Fail: "fail", policy.Error: "error", policy.Excepted: "skip"}

// buildReport returns the Report of a namespace or, for "", the ClusterReport, which has the same fields.
// It returns nil if no policy matches anything there.
func buildReport(verdicts *ledger, namespace string) *reportsv1alpha1.Report {
	total, lines := verdicts.ofNamespace(namespace, maxResults)
	if total == (tally{}) {
		return nil
	}
	report := &reportsv1alpha1.Report{
		TypeMeta:   metav1.TypeMeta{APIVersion: reportsv1alpha1.GroupVersion.String(), Kind: "Report"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: reportName, Labels: map[string]string{"app.kubernetes.io/managed-by": "belay"}},
		Source:     reportName,
		Summary:    reportsv1alpha1.ReportSummary{Pass: total.pass, Fail: total.fail, Error: total.err, Skip: total.excepted},
		Configuration: &reportsv1alpha1.ReportConfiguration{
			Limits: reportsv1alpha1.Limits{MaxResults: maxResults, StatusFilter: []reportsv1alpha1.StatusFilter{"fail", "error", "skip"}},
		},
	}
	if namespace == "" {
		report.Kind = "ClusterReport"
	}
	digest, size := sha256.New(), 0
	digest.Write(marshal(report))
	for _, found := range lines {
		result := reportsv1alpha1.ReportResult{
			Source: reportName, Policy: found.policy, Rule: found.rule, Result: results[found.outcome], Scored: true,
			Subjects: []corev1.ObjectReference{found.object}, Description: found.message,
		}
		// The time is left out of the digest: a new leader finds everything anew.
		text := marshal(result)
		result.Timestamp.Seconds = found.changed
		if size += len(marshal(result)) + len(","); size > maxResultBytes {
			break
		}
		digest.Write(text)
		report.Results = append(report.Results, result)
	}
	slices.SortStableFunc(report.Results, func(a, b reportsv1alpha1.ReportResult) int { return cmp.Compare(a.Policy, b.Policy) })
	report.Annotations = map[string]string{digestAnnotation: hex.EncodeToString(digest.Sum(nil)[:16])}
	return report
}

func marshal[T *reportsv1alpha1.Report | reportsv1alpha1.ReportResult](value T) []byte {
	text, _ := json.Marshal(value) // API types always marshal.
	return text
}
