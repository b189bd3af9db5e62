package lock

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	authenticationv1 "k8s.io/api/authentication/v1"
)

var settings = Ref{Kind: "ConfigMap", Resource: "configmaps", Namespace: "shop", Name: "settings"}

// configMap writes an object. In its annotations, ~ stands for belay.dev/.
func configMap(annotations, data string) string {
	return `{metadata: {annotations: {` + strings.ReplaceAll(annotations, "~", annotationPrefix) + `}}, data: {` +
		data + `}}`
}

const (
	on        = `~create-only: "true", `
	lifecycle = LifecycleAnnotation + `: ignore, `
)

func TestTheRuleThatRefusesAnUpdate(t *testing.T) {
	for name, test := range map[string]struct {
		stored, proposed, subresource string
		changesData, mayUnlock        bool
		want                          Rule
		warns                         bool
	}{
		"no lock":                       {changesData: true},
		"a lock is added with a change": {proposed: on, changesData: true},
		"either annotation, in any case": {
			stored: LifecycleAnnotation + `: " Ignore\n"`, proposed: "same", changesData: true, want: RuleCreateOnly,
		},
		"false turns either off": {
			stored: lifecycle + `~create-only: "False"`, proposed: "same", changesData: true,
		},
		"a bad value is no lock": {stored: `~create-only: "yes"`, proposed: "same", changesData: true},
		"a bad value locks everything": {
			stored: on + `~unlocked-fields: data, ~unlocked-for: dev, ~on-update: nope`, proposed: "same",
			changesData: true, want: RuleCreateOnly,
		},
		"locked for someone else": {stored: on + `~locked-for: flux`, proposed: "same", changesData: true},
		"unlocked-for wins": {
			stored: on + `~locked-for: dev, ~unlocked-for: "group:devs"`, proposed: "same", changesData: true,
		},
		"warn": {
			stored: on + `~on-update: warn`, proposed: "same", changesData: true, warns: true,
		},
		"ignore, but not put back": {
			stored: on + `~on-update: ignore`, proposed: "same", changesData: true, want: RuleCreateOnly,
		},

		"removal without the verb": {stored: on, want: RuleLockAnnotation},
		"removal with the verb":    {stored: on, mayUnlock: true},
		"removal by a stale manifest": {
			stored: on + `~unlocked-fields: data`, changesData: true, mayUnlock: true, want: RuleLockAnnotation,
		},
		"a new option without verb": {stored: on, proposed: on + `~unlocked-for: dev`, want: RuleLockAnnotation},
		"removal by an unlocked user": {
			stored: on + `~unlocked-for: dev, ~unlocked-fields: metadata`, want: RuleLockAnnotation,
		},
		"false with any other change": {
			stored: on, proposed: `~create-only: "false"`, changesData: true, mayUnlock: true, warns: true,
		},
		"a rollback by an unlocked user": {
			stored: on + `~unlocked-for: dev`, proposed: `same, ` + rollbackAnnotation + `: "1"`,
			want: RuleLockAnnotation,
		},
		"false without the verb": {
			stored: lifecycle, proposed: lifecycle + `~create-only: "false"`, want: RuleLockAnnotation,
		},
		"removal under warn": {stored: on + `~on-update: warn`},
		"removal through status": {
			stored: on + `~on-update: warn`, subresource: "status", mayUnlock: true, want: RuleLockAnnotation,
		},
		"a lock added through status": {
			proposed: on, subresource: "status", mayUnlock: true, want: RuleLockAnnotation,
		},
		"status cannot write the data": {stored: on, proposed: "same", subresource: "status", changesData: true},
		"resize can": {
			stored: on, proposed: "same", subresource: "resize", changesData: true, want: RuleCreateOnly,
		},
	} {
		t.Run(name, func(t *testing.T) {
			data := map[bool]string{false: "a: old", true: "a: new"}[test.changesData]
			verdict, err := Judge{}.Validate(Request{
				Object: settings, Subresource: test.subresource,
				User:     authenticationv1.UserInfo{Username: "dev", Groups: []string{"devs"}},
				Stored:   object(t, configMap(test.stored, "a: old")),
				Proposed: object(t, configMap(strings.Replace(test.proposed, "same", test.stored, 1), data)),
			}, func() (bool, error) { return test.mayUnlock, nil })
			if err != nil || verdict.Rule != test.want || (verdict.Refusal != "") != (test.want != "") ||
				(len(verdict.Warnings) > 0) != test.warns {
				t.Errorf("got %+v, %v; want rule %q", verdict, err, test.want)
			}
		})
	}
}

func TestARefusalNamesTheObjectTheRuleTheFieldAndTheWayOut(t *testing.T) {
	verdict, _ := Judge{}.Validate(Request{
		Object: settings, Stored: object(t, configMap(on, "a: old")), Proposed: object(t, configMap(on, "a: new")),
	}, nil)
	want := `ConfigMap shop/settings is create-only (annotation belay.dev/create-only): this update changes data.a. ` +
		`To unlock it, set belay.dev/create-only=false in its manifest or run this command. ` +
		`Both take the RBAC verb "unlock": kubectl belay unlock configmaps settings -n shop`
	if verdict.Refusal != want {
		t.Errorf("got  %s\nwant %s", verdict.Refusal, want)
	}
}

func TestUsersTextCannotMakeARefusalDangerous(t *testing.T) {
	annotations := on + `~on-update: "it is immutable\n"`
	verdict, _ := Judge{}.Validate(Request{
		Object:   Ref{Kind: "ClusterRole", Resource: "clusterroles", Name: "x'; an immutable field\n"},
		Stored:   object(t, configMap(annotations, "")),
		Proposed: object(t, configMap(annotations, `"is immutable field\e": 1`)),
	}, nil)
	for _, dangerous := range []string{"is immutable", "immutable field", "\n", "\x1b"} {
		if strings.Contains(verdict.Refusal, dangerous) {
			t.Errorf("%q is in: %s", dangerous, verdict.Refusal)
		}
	}
	if want := ` 'x'\''; an_immutable_field\n' `; !strings.Contains(verdict.Refusal, want) {
		t.Errorf("the name is not quoted as %s in: %s", want, verdict.Refusal)
	}
}

func TestAFailedAccessCheckIsAnErrorAndNoVerdict(t *testing.T) {
	down := errors.New("down")
	verdict, err := Judge{}.Validate(Request{
		Stored: object(t, configMap(on, "")), Proposed: object(t, configMap("", "")),
	},
		func() (bool, error) { return false, down })
	if !errors.Is(err, down) || verdict.Refusal != "" {
		t.Errorf("got %+v, %v", verdict, err)
	}
}

func TestAppliersGiveTheLifecycleAnnotationItsClientSideMeaning(t *testing.T) {
	judge := Judge{LifecycleLockedFor: Identities{{name: "flux"}}}
	for annotations, want := range map[string]struct {
		bindsOthers bool
		mode        Mode
	}{
		lifecycle:                         {false, Ignore},
		lifecycle + `~on-update: reject`:  {false, Reject},
		lifecycle + `~locked-for: "*"`:    {true, Ignore},
		lifecycle + on:                    {true, Reject},
		lifecycle + `~create-only: maybe`: {true, Reject},
	} {
		lock, _ := judge.LockOf(Annotations(object(t, configMap(annotations, ""))))
		if !lock.Binds(authenticationv1.UserInfo{Username: "flux"}) ||
			lock.Binds(authenticationv1.UserInfo{Username: "dev"}) != want.bindsOthers || lock.OnUpdate != want.mode {
			t.Errorf("%s: got %+v, want %+v", annotations, lock, want)
		}
	}
}

func TestValuesAreCheckedAsTheyAreWritten(t *testing.T) {
	const prefix = "ConfigMap shop/settings"
	for name, test := range map[string]struct {
		stored, proposed string
		want             Verdict
	}{
		"good values":           {proposed: on + `~on-update: " WARN ", ~locked-fields: data.a, ~unlocked-for: ""`},
		"a stored bad value":    {stored: on + `~on-update: x`, proposed: `~create-only: "false", ~on-update: x`},
		"options that are idle": {proposed: `~create-only: "false", ~on-update: warn`},
		"every bad value": {proposed: `~create-only: "yes", ` + lifecycle + `~locked-for: " "`,
			want: Verdict{Rule: RuleBadValue, Refusal: prefix +
				` has a bad lock value: annotation belay.dev/create-only: want "true" or "false", found "yes"; ` +
				`annotation belay.dev/locked-for: ` +
				`it is empty, which could mean all or none: name at least one, or remove it. Correct or remove the ` +
				`annotation`}},
		"an unknown key": {proposed: `~createonly: "true"`, want: Verdict{Warnings: []string{
			prefix + `: annotation "belay.dev/createonly" is unknown to Belay, and locks nothing`}}},
		"an option without a lock": {proposed: `~prevent-delete: "true"`, want: Verdict{Warnings: []string{
			prefix + `: annotation belay.dev/prevent-delete locks nothing without belay.dev/create-only: "true"`}}},
		"a path that leads nowhere": {proposed: on + `~locked-fields: data.tls.key`, want: Verdict{Warnings: []string{
			prefix + `: annotation belay.dev/locked-fields: data.tls.key is not in the object, so it is locked as ` +
				`absent. A key with dots is written data['tls.key']`}}},
		"a path that never counts": {proposed: on + `~locked-fields: status.phase`, want: Verdict{Warnings: []string{
			prefix + `: annotation belay.dev/locked-fields: status.phase cannot be locked`}}},
		"names without a comma": {proposed: on + `~locked-for: "ci flux, group:Platform Team"`,
			want: Verdict{Warnings: []string{
				prefix +
					`: "ci flux" is read as one name. Put commas between identities, each a user name, group:NAME ` +
					`or system:serviceaccount:NAMESPACE:NAME`}}},
		"a bad value on the way out": {stored: on, proposed: `~create-only: "false", ~prevent-delete: x`,
			want: Verdict{Warnings: []string{
				prefix + `: annotation belay.dev/prevent-delete: want "true" or "false", found "x"`}}},
		"a change that comes with the lock": {proposed: on + `~on-update: ignore, ~locked-fields: data.a`,
			want: Verdict{Warnings: []string{
				prefix + `: the lock holds only after this update, so its change to data.a is not ignored`}}},
	} {
		got := CheckValues(Request{
			Object: settings, Stored: object(t, configMap(test.stored, "")),
			Proposed: object(t, configMap(test.proposed, "a: b, tls.key: c")),
		})
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}
