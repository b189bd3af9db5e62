package cli

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/belay-k8s/belay/pkg/bundle"
	"github.com/belay-k8s/belay/test/e2e"
)

var (
	seeds     = flag.Uint64("seeds", 4, "how many seeds each differential test runs")
	firstSeed = flag.Uint64("first-seed", 1, "the first of those seeds")
)

// sharedPolicy is in force for all seeds. It wants an owner in each ConfigMap with the label governed.
const (
	sharedPolicy = "differential"
	governed     = ", labels: {fixture: " + sharedPolicy + "}"
)

var sharedPolicyOnce sync.Once

// forEachSeed runs a test in a namespace of its own for each seed.
func forEachSeed(t *testing.T, test func(fixture, *generator)) {
	cluster.Need(t, e2e.ControllerManager)
	t.Parallel()
	sharedPolicyOnce.Do(func() {
		s := fixture{t, sharedPolicy}
		s.givenPolicy(policy("configmaps", "objectSelector", needsOwner))
		s.eventuallyExpect(func() report {
			return s.belay("check", replaceOnce(configMap("a"+governed, ""), "$ID", "default"))
		}, 1, "a denied server | name an owner")
	})
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			test(newFixture(t).withNamespace(""), &generator{Rand: rand.New(rand.NewPCG(seed, 0))})
		})
	}
}

// A generator makes versions of one release. Each version keeps most choices of the one before.
type generator struct {
	*rand.Rand
	choices map[string]int
	// risky lets it choose what is refused whatever is stored.
	risky bool
}

func (g *generator) pick(what string, options ...string) string {
	if g.choices == nil {
		g.choices = map[string]int{}
	}
	if _, chosen := g.choices[what]; !chosen || g.IntN(7) == 0 {
		g.choices[what] = g.IntN(len(options))
	}
	return options[g.choices[what]]
}

// fault returns a text that spoils a manifest, now and then.
func (g *generator) fault(text string) string {
	if g.risky && g.IntN(14) == 0 {
		return text
	}
	return ""
}

// objects returns the next version of some manifests. With forHelm, some are hooks.
func (g *generator) objects(forHelm bool) (manifests []string) {
	add := func(name, manifest string, hooks ...string) {
		if g.pick(name+" is there", "yes", "yes", "yes", "") == "" {
			return
		}
		annotations := []string{"note: '" + g.pick(name+" note", "1", "1", "2") + "'"}
		if lock := g.pick(name+" lock", "", "", "", "", "", locked, ignoring, preventDelete); lock != "" {
			annotations = append(annotations, lock)
		}
		if forHelm {
			if event := g.pick(name+" hook", append(hooks, "")...); event != "" {
				annotations = append(annotations, hook(event),
					"helm.sh/hook-weight: '"+g.pick(name+" weight", "0", "0", "-1", "5")+"'",
					g.pick(name+" deletion", "a: b", "a: b", deleteAfter, neverDelete))
			} else {
				annotations = append(annotations, g.pick(name+" policy", "a: b", "a: b", keep))
			}
		}
		manifests = append(manifests, annotated(manifest, annotations...))
	}
	sometimes := []string{"", "", "", "pre-install,pre-upgrade", "post-install,post-upgrade", "pre-upgrade", "test"}
	for _, name := range []string{"first", "second"} {
		data := g.pick(name+" data", "owner: a", "owner: b", "owner: a, more: c")
		if g.fault("no owner") != "" {
			data = "more: c"
		}
		add(name, configMap(name+g.pick(name+" label", "", governed), data), sometimes...)
	}
	add("secret", object("v1", "Secret", "secret", "stringData: {key: "+g.pick("key", "a", "b")+"}"), sometimes...)
	add("account", serviceAccount("shop"), sometimes...)
	add("service", object("v1", "Service", "web", "spec: {"+g.fault("prots: [], ")+"ports: [{name: web, port: "+
		g.pick("port", "80", "81")+"}], sessionAffinity: "+g.pick("affinity", "None", "ClientIP")+"}"))
	web := withStrategy(deployment("web", ""),
		g.pick("strategy", "", "type: Recreate", "type: RollingUpdate", "rollingUpdate: {maxSurge: 2}"))
	add("web", replaceOnce(web, "name: app,", "name: app, env: ["+g.fault("{name: A, value: c}, ")+
		g.pick("env", "{name: A, value: a}", "{name: A, value: b}, {name: B}")+"],"))
	add("widget", widget("widget", "size: "+g.pick("size", "1", "2")+g.fault("0, limit: 5")+
		g.pick("colour", "", "", ", colour: red")), sometimes...)
	if forHelm {
		add("pod", object("v1", "Pod", "task", "spec: {restartPolicy: Never, serviceAccountName: "+
			g.pick("account", "default", "default", "shop")+", containers: [{name: app, image: 'app:1'}]}"),
			"pre-install,pre-upgrade", "post-install,post-upgrade", "pre-upgrade,post-upgrade", "test")
		if twin := g.pick("twin", "", "", "pre-install", "pre-install,pre-upgrade"); twin != "" {
			manifests = append(manifests, annotated(serviceAccount("shop"), hook(twin), deleteAfter))
		}
	}
	return append(manifests, configMap("always", ""))
}

func (g *generator) crd() string {
	if g.risky {
		return widgetCRD(g.pick("schema", "colour: {type: string}", "colour: {type: string}", ""))
	}
	return widgetCRD("colour: {type: string}")
}

// meddle changes or creates objects as another client would. A lock may refuse that.
func (s fixture) meddle(g *generator) {
	for _, command := range []string{
		`patch configmap/first --type=merge -p {"data":{"owner":"theirs"}}`,
		`patch configmap/second --type=merge -p {"data":{"added":"theirs"}}`,
		`set env deployment/web A=theirs`, `create secret generic secret`, `delete configmap/second`,
	} {
		if g.IntN(8) == 0 {
			s.Log(command, s.kubectl(strings.Fields(command)...).Stderr)
		}
	}
}

// versions returns a text for each stored object that changes when a client changes the object, by KIND/NAME.
func (s fixture) versions() map[string]string {
	kinds := "configmaps,secrets,serviceaccounts,services,deployments,pods"
	if s.kubectl("get", "crd/widgets.$ID.example").Err() == nil {
		kinds += ",widgets.$ID.example"
	}
	versions := map[string]string{}
	output := s.kubectl("get", kinds, "-o", `jsonpath={range .items[*]}{.kind}/{.metadata.name} {.metadata.uid} `+
		`{.metadata.labels} {.metadata.annotations} {.data} {.spec}{"\n"}{end}`).Succeeds(s).Stdout
	for line := range strings.Lines(revisionAnnotation.ReplaceAllString(output, "")) {
		name, version, _ := strings.Cut(line, " ")
		versions[name] = version
	}
	return versions
}

var revisionAnnotation = regexp.MustCompile(`"deployment.kubernetes.io/revision":"\d+",?`)

// outcomeOf returns what became of an object between two readings of versions.
func outcomeOf(result bundle.Result, before, after map[string]string) bundle.Outcome {
	switch name := result.Kind + "/" + result.Name; {
	case after[name] == "":
		return bundle.Deleted
	case before[name] == "":
		return bundle.Created
	case before[name] == after[name]:
		return bundle.Unchanged
	}
	return bundle.Configured
}

func (s fixture) checkInEveryMode(manifests string, args ...string) map[mode]report {
	reports := map[mode]report{}
	for _, m := range modes {
		reports[m] = s.checkIn(m, manifests, args...)
	}
	return reports
}

func TestCheckPredictsAServerSideApplyOfRandomBundles(t *testing.T) {
	forEachSeed(t, func(s fixture, g *generator) {
		s.givenWidgets("colour: {type: string}")
		g.risky = true
		for range 3 {
			manifests := g.objects(false)
			reports := s.checkInEveryMode(join(manifests...), "--field-manager=pipeline")
			before := s.versions()
			apply := []string{"apply", "--server-side", "--field-manager=pipeline", "--validate=false", "-f", "-"}
			outputs, conflicts := make([]e2e.Output, len(manifests)), make([]bool, len(manifests))
			for i, manifest := range manifests {
				outputs[i] = s.run("kubectl", manifest, apply...)
				if conflicts[i] = strings.Contains(outputs[i].Stderr, "Apply failed with"); conflicts[i] {
					outputs[i] = s.run("kubectl", manifest, append(apply, "--force-conflicts")...)
				}
			}
			after := s.versions()
			for m, r := range reports {
				for i, result := range r.Results {
					warned := strings.Contains(fmt.Sprint(result.Warnings), "needs --force-conflicts")
					agrees := result.Outcome == outcomeOf(result.Result, before, after)
					if outputs[i].Err() != nil {
						agrees = result.Outcome == bundle.Denied || result.Outcome == bundle.Invalid
					}
					if !agrees || warned != conflicts[i] {
						s.Errorf(
							"%s: check says %+v of\n%s\nand kubectl, with a conflict %t, makes it %s: %s",
							m,
							result.Result,
							manifests[i],
							conflicts[i],
							outcomeOf(result.Result, before, after),
							outputs[i],
						)
					}
				}
			}
			s.meddle(g)
		}
	})
}

// blindSpots are the errors of Helm that a mode cannot foresee. docs/cli.md lists them.
var blindSpots = map[mode]*regexp.Regexp{
	byDryRun: regexp.MustCompile(`^$`),
	readOnly: regexp.MustCompile(`pod updates may not change`),
	offline:  regexp.MustCompile(`pod updates may not change|serviceaccount "shop" not found|no matches for kind`),
}

func TestCheckPredictsHelmOnRandomCharts(t *testing.T) {
	forEachSeed(t, func(s fixture, g *generator) {
		crdFolder := g.IntN(3) > 0
		if !crdFolder {
			// As a template, it must be served before the chart can have objects of it.
			s.helmUpgrade(chartOf(g.crd()), "--server-side="+g.pick("mode", "true", "true", "false")).Succeeds(s)
			s.kubectl("wait", "--for=condition=Established", "crd/widgets.$ID.example").Succeeds(s)
		}
		for range 4 {
			next := chart{templates: g.objects(true), crds: []string{g.crd()}}
			if !crdFolder {
				next = chartOf(append(next.templates, next.crds...)...)
			}
			rendered := s.render(next)
			reports := s.checkInEveryMode(rendered, byRelease...)
			before := s.versions()
			helm := s.helmUpgrade(next)
			after := s.versions()
			s.Logf("Helm exits %d: %s", helm.ExitCode, helm.Stderr)
			for _, m := range slices.Sorted(maps.Keys(reports)) {
				if difference := differsFromHelm(reports[m], helm, before, after); difference != "" &&
					(helm.Err() == nil || reports[m].ExitCode != 0 || !blindSpots[m].MatchString(helm.Stderr)) {
					s.Fatalf("%s: %s\n%s\n%s\nHelm: %s", m, difference, rendered, reports[m].Stdout, helm)
				}
			}
			g.risky = true
			s.meddle(g)
		}
	})
}

func differsFromHelm(r report, helm e2e.Output, before, after map[string]string) string {
	if r.ExitCode != helm.ExitCode {
		return fmt.Sprintf("check exits %d, and Helm %d", r.ExitCode, helm.ExitCode)
	}
	if helm.Err() != nil {
		return ""
	}
	reported := map[string]int{}
	for _, result := range r.Results {
		reported[result.Kind+"/"+result.Name]++
	}
	for _, result := range r.Results {
		name := result.Kind + "/" + result.Name
		// A hook that is created may replace an object, or be deleted again. Two results show only their sum.
		if got := outcomeOf(result.Result, before, after); result.Outcome != got && result.Outcome != bundle.Created &&
			result.Outcome != bundle.Skipped && before[name] != "" && reported[name] == 1 {
			return fmt.Sprintf("check says that %s is %s, and it is %s", name, result.Outcome, got)
		}
	}
	for name := range before {
		if after[name] == "" && reported[name] == 0 && !strings.HasPrefix(name, "Pod/web-") {
			return "check does not say that " + name + " is deleted"
		}
	}
	return ""
}
