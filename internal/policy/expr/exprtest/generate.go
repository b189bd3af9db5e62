// Package exprtest generates CEL expressions, and objects for them to read, for seeded tests.
package exprtest

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"

	"github.com/belay-k8s/belay/internal/jsonvalue"
)

// Grammar has the forms of a Boolean, an Integer, a String, a List of strings and Any value. The first of
// each ends a branch. v is the innermost loop's variable.
var Grammar = map[string][]string{
	"B": {"object.flag", "true", "has(object.gone)", "has(object.map.a)", "!($B)", "($B && $B)", "($B || $B)",
		"($B ? $B : $B)",
		"($S == $S)", "($A != $A)", "($S < $S)", "($S >= $S)", "($I <= $I)", "($I > $I)", "($S in $L)",
		"($S in object.map)", "($A in $A)", "($A in ['a', 'b'])", "optional.ofNonZeroValue($A).hasValue()",
		"object.map.all(k, v, $B || true)",
		"$S.startsWith($S)", "$S.endsWith($S)", "$S.contains($S)", "$S.matches($S)", "$S.matches('^a+[0-9]*$')",
		"$L.all(v, $B)", "$L.exists(v, $B)", "$L.exists_one(v, $B)", "$L.all(i, v, $B)",
		"object.items.all(o, o.?tags.orValue([]).all(v, $B))",
		"sets.contains($L, $L)", "sets.intersects($L, $L)", "sets.equivalent($L, $L)", "$L.isSorted()",
		"$L.includes($S)",
		"isQuantity($S)", "isIP($S)", "isCIDR($S)", "isURL($S)", "isSemver($S)", "ip.isCanonical($S)",
		"object.?map[?$S].hasValue()",
		"quantity($S).isLessThan(quantity('1Gi'))", "bool($S)", "(type($A) == string)",
		"(bytes($S) + bytes($S) < bytes($S))"},
	"I": {"object.number", "3", "size($A)", "($I + $I)", "($I - $I)", "($I * $I)", "($I / $I)", "($I % $I)", "-($I)",
		"int($S)",
		"$S.indexOf($S)", "$L.lastIndexOf($S)", "$L.map(v, $I).sum()", "($B ? $I : $I)", "int(double($I))",
		"int(uint($I))"},
	"S": {"object.text", "v", "'a'", "'1Mi'", "object.long", "object.gone", "($S + $S)", "$L[$I]", "object.map[$S]",
		"$L[?$I].orValue($S)",
		"$S.lowerAscii()", "$S.upperAscii()", "$S.trim()", "$S.substring($I)", "$S.charAt($I)", "$S.replace($S, $S)",
		"$L.join($S)",
		"$S.find($S)", "$S.find('a+')", "string($A)", "string(bytes($S))", "strings.quote($S)", "'%s'.format([$S])",
		"jsonpatch.escapeKey($S)",
		"$L.min()", "$L.max()", "($B ? object.map : object).a", "optional.of($S).optMap(v, $S).value()",
		"$L.first().or($L.last()).orValue($S)"},
	"L": {"object.list", "['a', 'b']", "[$S, $S]", "[?object.?text]", "($L + $L)", "$L.map(v, $S)", "$L.filter(v, $B)",
		"$L.map(v, $B, $S)",
		"$S.split($S)", "$S.findAll('a')", "object.items[$I].tags", "$L.transformList(i, v, $S)", "$L.distinct()",
		"$L.reverse()"},
	"A": {"object.items", "object.map", "dyn($S)", "dyn($L)", "dyn($I)", "dyn({$S: $L})",
		"dyn($L.transformMap(i, v, $S))", "dyn(null)",
		"object.items[$I]", "$A[$A]", "$A.a"},
}

var slot = regexp.MustCompile(`\$[A-Z]|\bv\b,?`)

// Generate returns an expression of one of Grammar's kinds, such as "B", that reads the fields of an Object. It may
// not compile.
func Generate(random *rand.Rand, kind string, depth int) string {
	return generate(random, kind, depth, false)
}

func generate(random *rand.Rand, kind string, depth int, inLoop bool) string {
	forms := Grammar[kind]
	form := forms[random.IntN(len(forms))]
	for depth == 0 && strings.Contains(form, "$") || form == "v" && !inLoop {
		form = forms[random.IntN(len(forms))]
	}
	return slot.ReplaceAllStringFunc(form, func(match string) string {
		if match[0] != '$' {
			inLoop = true
			return match
		}
		return generate(random, match[1:], depth-1, inLoop)
	})
}

// Object returns a value for "object" in which each field has the type that Generate expects.
func Object(random *rand.Rand) map[string]any {
	text := func() any {
		return []string{
			"", "a", "b", "aa1", "é世界", "10.0.0.1", "512Mi", "true", "7", "a,b", strings.Repeat("ab", 30),
		}[random.IntN(11)]
	}
	list := func(item func() any) []any {
		items := make([]any, random.IntN(6))
		for i := range items {
			items[i] = item()
		}
		return items
	}
	return map[string]any{
		"flag": random.IntN(2) == 0, "number": random.Int64N(4), "text": text(),
		"long": strings.Repeat("a", random.IntN(300)),
		"list": list(text), "map": map[string]any{"a": text(), "b": text()},
		"items": list(func() any { return map[string]any{"tags": list(text)} }),
	}
}

// UnusualObject is an Object with one field that is large, absent, or of another type.
func UnusualObject(random *rand.Rand) map[string]any {
	list := make([]any, 300)
	for i := range list {
		list[i] = fmt.Sprint(i)
	}
	long := strings.Repeat("a", 20_000)
	choices := map[string][]any{
		"text": {long, long, nil, int64(1)},
		"long": {long, nil},
		"list": {list, []any{long}, nil, "a"},
		"items": {
			[]any{map[string]any{"tags": list}},
			[]any{map[string]any{}},
			[]any{[]any{}, "a"},
		},
		"map": {map[string]any{"a": long}, nil, list[:2]},
	}
	key := []string{"text", "long", "list", "items", "map"}[random.IntN(5)]
	if value := choices[key][random.IntN(len(choices[key]))]; value != nil {
		return jsonvalue.With(Object(random), value, key)
	}
	return jsonvalue.Without(Object(random), key)
}

var input = regexp.MustCompile(`\bobject\.(flag|number|text|list|map|items|gone)\b`)

// Rules returns the params, variables and one validation of a Policy's spec, for objects with an Object as their spec.
// The validation reads some of its inputs from the other two.
func Rules(random *rand.Rand) map[string]any {
	inSpec := func(source string) string {
		return strings.ReplaceAll(strings.ReplaceAll(source, "object.", "object.spec."), ": object)", ": object.spec)")
	}
	var variables []any
	for _, v := range [][2]string{
		{"flag", "B"}, {"number", "I"}, {"text", "S"}, {"list", "L"}, {"map", ""}, {"items", ""}, {"gone", ""},
	} {
		source := "object." + v[0]
		if v[1] != "" {
			source = Generate(random, v[1], random.IntN(2))
		}
		variables = append(variables, map[string]any{"name": v[0], "expression": inSpec(source)})
	}
	validation := Generate(random, "B", 1+random.IntN(2))
	validation = input.ReplaceAllStringFunc(validation, func(read string) string {
		field := strings.TrimPrefix(read, "object.")
		return []string{read, read, "params." + field, "variables." + field}[random.IntN(4)]
	})
	return map[string]any{
		"params": Object(random), "variables": variables,
		"validations": []any{map[string]any{"expression": "dyn(" + inSpec(validation) + ") == true"}},
	}
}
