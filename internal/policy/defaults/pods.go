package defaults

import (
	"slices"
	"strings"
)

func podSpec(spec object) {
	set(spec, object{
		"dnsPolicy": "ClusterFirst", "restartPolicy": "Always", "schedulerName": "default-scheduler",
		"securityContext": object{}, "terminationGracePeriodSeconds": int64(30),
	})
	if spec["serviceAccountName"] == nil && spec["serviceAccount"] != nil {
		spec["serviceAccountName"] = spec["serviceAccount"]
	}
	if name := spec["serviceAccountName"]; name != nil {
		spec["serviceAccount"] = name
	}
	for _, c := range containers(spec) {
		container(c)
	}
	for _, v := range all(spec, "volumes") {
		volume(v)
	}
}

func containers(spec object) []object {
	return slices.Concat(all(spec, "containers"), all(spec, "initContainers"), all(spec, "ephemeralContainers"))
}

func container(c object) {
	set(c, object{
		"imagePullPolicy":        pullPolicy(c["image"]),
		"terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File",
	})
	setAll(c, "ports", object{"protocol": "TCP"})
	setAll(c, "env.valueFrom.fieldRef", object{"apiVersion": "v1"})
	for _, probe := range []string{"livenessProbe", "readinessProbe", "startupProbe"} {
		setAll(c, probe, object{"timeoutSeconds": int64(1), "periodSeconds": int64(10), "successThreshold": int64(1), "failureThreshold": int64(3)})
		setAll(c, probe+".grpc", object{"service": ""})
	}
	for _, handler := range []string{"livenessProbe", "readinessProbe", "startupProbe", "lifecycle.postStart", "lifecycle.preStop"} {
		setAll(c, handler+".httpGet", object{"path": "/", "scheme": "HTTP"})
	}
}

// pullPolicy is Always for the tag latest, which an image with neither tag nor digest implies.
func pullPolicy(image any) string {
	reference, _ := image.(string)
	name, _, pinned := strings.Cut(reference, "@")
	_, tag, tagged := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":")
	if tag == "latest" || reference != "" && !tagged && !pinned {
		return "Always"
	}
	return "IfNotPresent"
}

func volume(v object) {
	if len(v) == 1 && v["name"] != nil {
		v["emptyDir"] = object{}
	}
	for _, source := range []string{"configMap", "secret", "downwardAPI", "projected"} {
		setAll(v, source, object{"defaultMode": int64(0o644)})
	}
	setAll(v, "hostPath", object{"type": ""})
	setAll(v, "downwardAPI.items.fieldRef", object{"apiVersion": "v1"})
	setAll(v, "projected.sources.downwardAPI.items.fieldRef", object{"apiVersion": "v1"})
	setAll(v, "projected.sources.serviceAccountToken", object{"expirationSeconds": int64(3600)})
	setAll(v, "ephemeral.volumeClaimTemplate.spec", object{"volumeMode": "Filesystem"})
}

// pod has the defaults that a template does not get.
func pod(o object) {
	spec := ensure(o, "spec")
	podSpec(spec)
	set(spec, object{"enableServiceLinks": true})
	for _, c := range containers(spec) {
		for _, limits := range all(c, "resources.limits") {
			set(ensure(c, "resources.requests"), limits)
		}
		for _, port := range all(c, "ports") {
			if spec["hostNetwork"] == true {
				set(port, object{"hostPort": port["containerPort"]})
			}
		}
	}
}
