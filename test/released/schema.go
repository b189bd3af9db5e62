package released

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

type schema = apiextensionsv1.JSONSchemaProps

func (c *CRDChanges) compareSchema(path string, old, current schema) {
	c.compareKeywords(path, old, current)
	for _, name := range missing(current.Required, old.Required) {
		c.incompatible(path+"."+name, "it is newly required")
	}
	for _, rule := range missing(rules(current), rules(old)) {
		c.incompatible(path, "new validation rule: %s", rule)
	}
	c.compareEnum(path, enum(old), enum(current))

	oldFields, currentFields := fields(old), fields(current)
	for _, step := range slices.Sorted(maps.Keys(oldFields)) {
		if field, kept := currentFields[step]; kept {
			c.compareSchema(path+step, oldFields[step], field)
		} else {
			c.incompatible(path+step, "the field is gone")
		}
	}
	for step := range currentFields {
		if _, known := oldFields[step]; !known {
			c.Gained = append(c.Gained, path+step)
		}
	}
}

func (c *CRDChanges) compareEnum(path string, old, current []string) {
	switch {
	case len(old) == 0 && len(current) > 0:
		c.incompatible(path, "it is newly limited to %s", strings.Join(current, ", "))
	case len(old) > 0 && len(current) == 0:
		c.Gained = append(c.Gained, path) // It now takes any value.
	default:
		for _, value := range missing(old, current) {
			c.incompatible(path, "the enum value %s is gone", value)
		}
		for _, value := range missing(current, old) {
			c.Gained = append(c.Gained, path+"="+value)
		}
	}
}

// compareKeywords lets a bound be widened or dropped, and a pattern be dropped. Any other keyword must stay as it is.
func (c *CRDChanges) compareKeywords(path string, oldSchema, currentSchema schema) {
	old, current := keywords(oldSchema), keywords(currentSchema)
	for _, name := range sets.List(sets.KeySet(old).Union(sets.KeySet(current))) {
		was, wasNumber := old[name].(float64)
		is, isNumber := current[name].(float64)
		upper, lower := strings.HasPrefix(name, "max"), strings.HasPrefix(name, "min")
		dropped := current[name] == nil && (upper || lower || name == "pattern")
		widened := wasNumber && isNumber && (upper && is > was || lower && is < was)
		if !dropped && !widened && !reflect.DeepEqual(old[name], current[name]) {
			c.incompatible(path, "%s has changed from %v to %v", name, old[name], current[name])
		}
	}
}

// keywords returns the schema as JSON, without its description and the keywords that have a comparison of their own.
func keywords(s schema) map[string]any {
	s.Description, s.Required, s.XValidations, s.Enum = "", nil, nil, nil
	s.Properties, s.Items, s.AdditionalProperties = nil, nil, nil
	var keywords map[string]any
	text, err := json.Marshal(s)
	if err == nil {
		err = json.Unmarshal(text, &keywords)
	}
	if err != nil {
		panic(err) // The schema was read from JSON.
	}
	return keywords
}

// fields returns the schemas within a schema, by the step of a JSONPath that leads to each.
func fields(s schema) map[string]schema {
	fields := map[string]schema{}
	for name, field := range s.Properties {
		fields["."+name] = field
	}
	if s.Items != nil && s.Items.Schema != nil {
		fields["[*]"] = *s.Items.Schema
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		fields[".*"] = *s.AdditionalProperties.Schema
	}
	return fields
}

func rules(s schema) []string {
	var rules []string
	for _, validation := range s.XValidations {
		rules = append(rules, validation.Rule)
	}
	return rules
}

func enum(s schema) []string {
	var values []string
	for _, value := range s.Enum {
		values = append(values, strings.Trim(string(value.Raw), `"`))
	}
	return values
}
