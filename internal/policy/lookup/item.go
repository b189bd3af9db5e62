// Package lookup holds the objects that a policy reads from the cluster, in little memory and with their index, and
// shows them to expressions as lookups.NAME and indexes.NAME.
package lookup

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/policy/expr"
)

// A Name identifies an object among those of its kind.
type Name struct{ Namespace, Name string }

// NameOf returns an object's Name.
func NameOf(object map[string]any) Name {
	return Name{
		jsonvalue.At[string](object, "metadata", "namespace"), jsonvalue.At[string](object, "metadata", "name"),
	}
}

func (n Name) String() string { return strings.TrimPrefix(n.Namespace+"/"+n.Name, "/") }

func (n Name) compare(other Name) int {
	return cmp.Or(strings.Compare(n.Namespace, other.Namespace), strings.Compare(n.Name, other.Name))
}

// An Item is what is kept of one object. It never changes once it is in a Table.
type Item struct {
	Name Name
	Keys Keys
	// IndexError says why the index has no keys for the object.
	IndexError string
	// SecretKeys is set if the keys depend on a Secret's values.
	SecretKeys bool

	packed jsonvalue.Packed
	value  ref.Val
}

// NewItem packs an object.
func NewItem(object map[string]any) *Item {
	packed := jsonvalue.Pack(object)
	return &Item{Name: NameOf(object), packed: packed, value: expr.PackedValue(packed)}
}

// Object unpacks the object.
func (i *Item) Object() map[string]any { return i.packed.UnpackObject() }

// About what a Table needs for an item and for each of its keys, beside their text.
const (
	itemOverhead = 224
	keyOverhead  = 112
)

// size counts an eighth more for the packed object, since memory comes in size classes.
func (i *Item) size() int64 {
	size := itemOverhead + len(i.packed) + len(i.packed)/8 + len(i.Name.Namespace) + len(i.Name.Name) +
		len(i.IndexError)
	for _, key := range i.Keys {
		text, _ := key.(types.String)
		size += keyOverhead + len(text)
	}
	return int64(size)
}

func (i *Item) equal(other *Item) bool {
	return i.packed == other.packed && i.Keys.Equal(other.Keys) && i.IndexError == other.IndexError &&
		i.SecretKeys == other.SecretKeys
}

// Keys are strings, integers and booleans, each once.
type Keys []ref.Val

// Equal compares in any order, since a loop over a map has none.
func (k Keys) Equal(other Keys) bool {
	return slices.Equal(k, other) || sets.New(k...).Equal(sets.New(other...))
}

// KeysOf evaluates an index for an object.
func KeysOf(index *expr.Program, object map[string]any) (Keys, error) {
	run := expr.Run{Inputs: onlyObject(object)}
	run.Start(expr.Budget)
	result, err := run.Eval(context.Background(), index) // The cost limit ends it.
	if err != nil {
		return nil, err
	}
	var keys Keys
	seen := sets.New[ref.Val]()
	for _, value := range valuesIn(result) {
		switch key := value.(type) {
		case types.String:
			value = types.String(strings.Clone(string(key))) // It may be a small part of a large text.
		case types.Int, types.Bool:
		default:
			return nil, fmt.Errorf("a key is of type %s, and must be a string, an int or a bool", key.Type().TypeName())
		}
		if !seen.Has(value) {
			seen.Insert(value)
			keys = append(keys, value)
		}
	}
	return keys, nil
}

// valuesIn flattens lists, and leaves out nulls and empty optionals.
func valuesIn(result ref.Val) (values []ref.Val) {
	switch result := result.(type) {
	case types.Null:
	case *types.Optional:
		if result.HasValue() {
			return valuesIn(result.GetValue())
		}
	case traits.Lister:
		for it := result.Iterator(); it.HasNext() == types.True; {
			values = append(values, valuesIn(it.Next())...)
		}
	default:
		return []ref.Val{result}
	}
	return values
}

type onlyObject map[string]any

func (o onlyObject) Input(name string) (any, bool) { return map[string]any(o), name == expr.Object }
