package lookup

import (
	"reflect"
	"slices"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/policy/expr"
)

// A View shows a Table to the expressions of one policy, for one request.
type View struct {
	Table *Table
	// Hidden names an item to leave out, and Added is one to show beside the rest. Either may be nil.
	Hidden *Name
	Added  *Item
	// Mask, if set, changes each object that is shown.
	Mask func(map[string]any) map[string]any
}

// List returns the value of lookups.NAME.
func (v View) List() ref.Val {
	v.Table.mu.RLock()
	defer v.Table.mu.RUnlock()
	return expr.List(v.values(v.Table.items, v.Added != nil))
}

// Index returns the value of indexes.NAME.
func (v View) Index() ref.Val { return &index{view: v, read: map[ref.Val]ref.Val{}} }

// values needs the table's lock.
func (v View) values(items sortedItems, withAdded bool) []ref.Val {
	if v.Hidden != nil || withAdded {
		items = slices.Clone(items)
	}
	if v.Hidden != nil {
		items = items.without(*v.Hidden)
	}
	if withAdded {
		items = items.with(v.Added)
	}
	values := make([]ref.Val, len(items))
	for i, item := range items {
		values[i] = item.value
		if v.Mask != nil {
			values[i] = expr.PackedValue(jsonvalue.Pack(v.Mask(item.Object())))
		}
	}
	return values
}

// An index is a CEL map that reads a key of the table when it is first asked for, so that a request costs what it
// finds and not what the table holds.
type index struct {
	view View
	// read has each key that was asked for, with nil for one that is absent. The table may change at any moment, and
	// a key that was there for "in" must still be there to be read.
	read map[ref.Val]ref.Val
	// whole is set once an operation has needed every key.
	whole traits.Mapper
}

// readKey needs the table's lock.
func (x *index) readKey(key ref.Val) ref.Val {
	list, known := x.read[key]
	if !known {
		added := x.view.Added != nil && slices.Contains(x.view.Added.Keys, key)
		if values := x.view.values(x.view.Table.byKey[key], added); len(values) > 0 {
			list = expr.List(values)
		}
		x.read[key] = list
	}
	return list
}

func (x *index) Find(key ref.Val) (ref.Val, bool) {
	switch key.(type) {
	case types.String, types.Int, types.Bool:
		if x.whole == nil {
			x.view.Table.mu.RLock()
			defer x.view.Table.mu.RUnlock()
			list := x.readKey(key)
			return list, list != nil
		}
	}
	return x.all().Find(key)
}

func (x *index) all() traits.Mapper {
	if x.whole != nil {
		return x.whole
	}
	x.view.Table.mu.RLock()
	defer x.view.Table.mu.RUnlock()
	for key := range x.view.Table.byKey {
		x.readKey(key)
	}
	if x.view.Added != nil {
		for _, key := range x.view.Added.Keys {
			x.readKey(key)
		}
	}
	present := make(map[ref.Val]ref.Val, len(x.read))
	for key, list := range x.read {
		if list != nil {
			present[key] = list
		}
	}
	x.whole = types.NewRefValMap(types.DefaultTypeAdapter, present)
	return x.whole
}

// Size counts without reading every key, since the cost of "in" is taken from it.
func (x *index) Size() ref.Val {
	if x.whole != nil {
		return x.whole.Size()
	}
	table := x.view.Table
	table.mu.RLock()
	defer table.mu.RUnlock()
	if x.view.Hidden != nil {
		if i, found := table.items.find(*x.view.Hidden); found {
			for _, key := range table.items[i].Keys {
				x.readKey(key)
			}
		}
	}
	if x.view.Added != nil {
		for _, key := range x.view.Added.Keys {
			x.readKey(key)
		}
	}
	size := len(table.byKey)
	for key, list := range x.read {
		if _, inTable := table.byKey[key]; inTable && list == nil {
			size--
		} else if !inTable && list != nil {
			size++
		}
	}
	return types.Int(size)
}

func (x *index) Contains(key ref.Val) ref.Val {
	_, found := x.Find(key)
	return types.Bool(found)
}

func (x *index) Get(key ref.Val) ref.Val { return expr.ValueOf(x, key) }
func (x *index) IsZeroValue() bool       { return x.Size() == types.IntZero }
func (*index) Type() ref.Type            { return types.MapType }

func (x *index) Iterator() traits.Iterator                   { return x.all().Iterator() }
func (x *index) Value() any                                  { return x.all().Value() }
func (x *index) Equal(other ref.Val) ref.Val                 { return x.all().Equal(other) }
func (x *index) ConvertToType(t ref.Type) ref.Val            { return x.all().ConvertToType(t) }
func (x *index) ConvertToNative(t reflect.Type) (any, error) { return x.all().ConvertToNative(t) }
