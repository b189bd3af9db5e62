package manifest

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// converter turns one document's syntax tree into JSON values.
type converter struct {
	chunk chunk
	// lastValueHolds turns the refusal of a key that is set twice into one of the warnings.
	lastValueHolds bool
	warnings       []string
	// alias is the outermost alias being expanded.
	alias                       node
	aliasedValues, aliasedBytes int
}

// aliasedSize is the size of the text that the aliases stand for.
func (c *converter) aliasedSize() int {
	const overhead = 16 // of a value's key, indentation and punctuation
	return c.aliasedBytes + c.aliasedValues*overhead
}

func (c *converter) convert(n node, depth int) (any, error) {
	if depth > maxDepth {
		return nil, c.chunk.errorAt(n.Line, fmt.Errorf("the nesting is %w of %d levels", ErrLimit, maxDepth))
	}
	if c.alias != nil {
		c.aliasedValues++
		c.aliasedBytes += len(n.Value)
		if c.aliasedValues > maxAliasedValues || c.aliasedBytes > maxAliasedBytes {
			return nil, c.chunk.errorAt(c.alias.Line,
				fmt.Errorf("what this document's aliases expand to is %w of %d values or %d MiB",
					ErrLimit, maxAliasedValues, maxAliasedBytes/mebibyte))
		}
	}
	switch n.Kind {
	case yaml.AliasNode:
		if c.alias == nil {
			c.alias = n
			defer func() { c.alias = nil }()
		}
		return c.convert(n.Alias, depth+1)
	case yaml.MappingNode:
		return c.mapping(n, depth)
	case yaml.SequenceNode:
		items := make([]any, len(n.Content))
		for i, item := range n.Content {
			var err error
			if items[i], err = c.convert(item, depth+1); err != nil {
				return nil, err
			}
		}
		return items, nil
	}
	value, err := scalar(n)
	if err != nil {
		return nil, c.chunk.errorAt(n.Line, err)
	}
	return value, nil
}

func (c *converter) mapping(n node, depth int) (map[string]any, error) {
	fields := make(map[string]any, len(n.Content)/2)
	var merged []any
	for i := 0; i < len(n.Content); i += 2 {
		keyNode := n.Content[i]
		value, err := c.convert(n.Content[i+1], depth+1)
		if err != nil {
			return nil, err
		}
		if keyNode.Tag == "!!merge" {
			sources, several := value.([]any)
			if !several {
				sources = []any{value}
			}
			for _, key := range overriddenKeys(fields, sources) {
				if !c.lastValueHolds {
					return nil, c.chunk.errorAt(keyNode.Line, fmt.Errorf(
						"kubectl lets this << override the key %q above it, and YAML does not: put << first", key))
				}
				c.warnOfRepeat(key, keyNode)
				delete(fields, key)
			}
			merged = append(merged, sources...)
			continue
		}
		key, err := c.key(keyNode, depth)
		if err != nil {
			return nil, err
		}
		// Charts often repeat a label. Only a repeat that disagrees is ambiguous.
		switch earlier, repeated := fields[key]; {
		case !repeated || reflect.DeepEqual(earlier, value):
		case c.lastValueHolds:
			c.warnOfRepeat(key, keyNode)
		default:
			hint := ""
			if depth == 0 {
				hint = "; is a --- line missing between two objects?"
			}
			return nil, c.chunk.errorAt(keyNode.Line,
				fmt.Errorf("the key %q is set twice, to different values%s", key, hint))
		}
		fields[key] = value
	}
	for _, source := range merged {
		inherited, ok := source.(map[string]any)
		if !ok {
			return nil, c.chunk.errorAt(n.Line, errors.New("<< takes a mapping or a list of mappings"))
		}
		for key, value := range inherited {
			if _, set := fields[key]; !set {
				fields[key] = value
			}
		}
	}
	return fields, nil
}

func (c *converter) warnOfRepeat(key string, n node) {
	c.warnings = append(c.warnings,
		fmt.Sprintf("the key %q is set again in line %d, and Helm takes that value", key, c.chunk.lineOf(n.Line)))
}

// overriddenKeys returns the fields that one of a merge's sources gives another value.
func overriddenKeys(fields map[string]any, sources []any) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(fields)), func(key string) bool {
		return !slices.ContainsFunc(sources, func(source any) bool {
			inherited, _ := source.(map[string]any)
			value, set := inherited[key]
			return set && !reflect.DeepEqual(value, fields[key])
		})
	})
}

func (c *converter) key(n node, depth int) (string, error) {
	key, err := c.convert(n, depth+1)
	if err != nil {
		return "", err
	}
	switch key := key.(type) {
	case string:
		return key, nil
	case bool, int64, float64:
		return fmt.Sprint(key), nil
	}
	return "", c.chunk.errorAt(n.Line, errors.New("a key must be text; if this is a {{ template }}, render it first"))
}

// legacyBooleans are YAML 1.1's, which kubectl and Helm still read.
var legacyBooleans = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

// scalar returns a scalar's JSON value. Its errors never quote the value, which may be a Secret's.
func scalar(n node) (any, error) {
	switch tag := n.ShortTag(); {
	case tag == "!!str":
		if value, ok := legacyBooleans[n.Value]; ok && n.Style == 0 {
			return value, nil
		}
		return n.Value, nil
	case tag == "!!timestamp":
		return n.Value, nil
	case !strings.HasPrefix(tag, "!!"):
		return nil, errors.New("YAML tags are not supported; quote a value that starts with an exclamation mark")
	}
	var value any
	if n.Decode(&value) != nil {
		return nil, errors.New("this value does not fit its YAML tag")
	}
	switch number := value.(type) {
	case int:
		return int64(number), nil
	case uint64:
		return float64(number), nil
	case float64:
		if math.IsNaN(number) || math.IsInf(number, 0) {
			return nil, errors.New("JSON has no such number; quote it if it is text")
		}
		if number == math.Trunc(number) && math.Abs(number) < math.MaxInt64 {
			return int64(number), nil
		}
	}
	return value, nil
}
