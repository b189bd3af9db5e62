package cli

import (
	"errors"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/belay-k8s/belay/test/e2e"
)

func workloads(podFields string) []string {
	selected := "selector: {matchLabels: {fixture: $ID}}, template: " + template(podFields)
	once := "template: " + template("restartPolicy: Never, "+podFields)
	mounted := strings.Replace(selected, "name: app,", "name: app, volumeMounts: [{name: data, mountPath: /data}],", 1)
	return []string{
		deployment("deployment", podFields),
		object("apps/v1", "ReplicaSet", "replicaset", "spec: {"+selected+"}"),
		object("apps/v1", "DaemonSet", "daemonset", "spec: {"+selected+"}"),
		object("apps/v1", "StatefulSet", "statefulset", "spec: {"+mounted+", serviceName: db, volumeClaimTemplates: "+
			"[{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}"),
		object("v1", "ReplicationController", "controller", "spec: {template: "+template(podFields)+"}"),
		object("batch/v1", "Job", "job", "spec: {"+once+"}"),
		object("batch/v1", "CronJob", "cronjob", "spec: {schedule: '@daily', jobTemplate: {spec: {"+once+"}}}"),
	}
}

func forEachWorkload(verdict string) []string {
	var lines []string
	for name := range strings.FieldsSeq("deployment replicaset daemonset statefulset controller job cronjob") {
		lines = append(lines, name+" "+verdict)
	}
	return lines
}

const refusedByBaseline = ` | its Pod would be refused: violates PodSecurity "baseline:latest": ` +
	`host namespaces (hostPID=true)`

func TestThePodOfEachWorkloadIsCheckedWhereKubectlPassesIt(t *testing.T) {
	s := newFixture(t).withNamespace(baseline)
	s.run("kubectl", join(workloads("hostPID: true,")...), "apply", "--dry-run=server", "--validate=false", "-f", "-").
		Succeeds(t)
	s.belay("check", join(workloads("hostPID: true,")...)).expect(1,
		forEachWorkload("denied server"+refusedByBaseline)...)
	s.belay("check", join(workloads("")...)).expect(0, forEachWorkload("created server")...)
}

func TestPodSecurityGoesByTheLabelsThatTheBundleGivesANamespace(t *testing.T) {
	manifests := func(labels string) string {
		return join(namespace(labels), deployment("bad", "hostPID: true,"), deployment("good", ""))
	}
	t.Run("a new one", func(t *testing.T) {
		// No other namespace has this version, so none can stand in for it on the server.
		newFixture(t).belay("check", manifests(baseline+", pod-security.kubernetes.io/enforce-version: v1.29")).expect(
			1,
			"$ID created server", `bad denied local | violates PodSecurity "baseline:v1.29"`, "good created stand-in")
	})
	t.Run("a tightened one", func(t *testing.T) {
		newFixture(t).withNamespace("").belay("check", manifests(baseline)).expect(1,
			"$ID configured server", "bad denied local"+refusedByBaseline, "good created server")
	})
	t.Run("a loosened one", func(t *testing.T) {
		newFixture(t).withNamespace(baseline).
			belay("check", manifests("pod-security.kubernetes.io/enforce: privileged"), "--force-conflicts").expect(0,
			"$ID configured server", "bad created local", "good created server")
	})
}

func TestAPodWebhookIsHeardOnAWorkload(t *testing.T) {
	s := newFixture(t)
	s.givenWebhook("Validating", func(r *admissionv1.AdmissionRequest) reply {
		if r.Kind.Kind == "Pod" && strings.Contains(string(r.Object.Raw), "hostIPC") {
			return reply{denial: "no shared memory"}
		}
		return reply{warnings: []string{"heard " + r.Kind.Kind}}
	})
	s.belay("check", join(namespace(""), deployment("bad", "hostIPC: true,"), deployment("good", ""))).expect(1,
		"$ID created server", `bad denied stand-in | "hook.$ID.example" denied the request: no shared memory`,
		"good created stand-in | its Pod: heard Pod")
}

func TestATemplatesServiceAccountMustExistOrBeInTheBundle(t *testing.T) {
	cluster.Need(t, e2e.ControllerManager)
	s := newFixture(t).withNamespace("")
	s.belay("check", join(
		deployment("missing", "serviceAccountName: absent,"), deployment("brought", "serviceAccountName: web,"),
		object("v1", "ServiceAccount", "web", ""),
	)).expect(1, `missing denied server | serviceaccount "absent" not found`,
		"brought created stand-in", "web created server")
}

func TestAFullQuotaRefusesANewWorkloadButNotTheOneThatFillsIt(t *testing.T) {
	cluster.Need(t, e2e.ControllerManager)
	s := newFixture(t).withNamespace("")
	s.given(object("v1", "ResourceQuota", "one", "spec: {hard: {pods: '1'}}"), deployment("running", ""))
	s.eventually("the quota is used", func() error {
		if s.get("resourcequota/one", ".status.used.pods") != "1" {
			return errors.New("no Pod counts yet")
		}
		return nil
	})
	s.eventuallyExpect(
		func() report { return s.belay("check", join(deployment("running", ""), deployment("new", ""))) }, 1,
		"running unchanged server | its Pod: exceeded quota",
		"new denied server | its Pod would be refused: exceeded quota")
}
