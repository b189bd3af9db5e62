package expr

import (
	"fmt"
	"reflect"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"

	"github.com/belay-k8s/belay/internal/jsonvalue"
)

// PackedValue returns a CEL value that unpacks only what is read of it.
func PackedValue(value jsonvalue.Packed) ref.Val {
	switch {
	case value.IsObject():
		return &packedObject{value}
	case value.IsList():
		items := make([]ref.Val, value.Len())
		for i := range items {
			items[i] = PackedValue(value.Item(i))
		}
		return &packedList{types.NewRefValList(adapter{}, items), value}
	}
	return adapter{}.NativeToValue(value.Unpack())
}

// List returns a CEL list.
func List(items []ref.Val) ref.Val { return types.NewRefValList(adapter{}, items) }

// A packedList has JSON as its Value, which is what a mutation copies into an object.
type packedList struct {
	traits.Lister
	items jsonvalue.Packed
}

func (l *packedList) Value() any        { return l.items.Unpack() }
func (l *packedList) IsZeroValue() bool { return l.items.Len() == 0 }
func (l *packedList) String() string    { return fmt.Sprint(l.Lister) }

// A packedObject is a CEL map. Operations on the whole of it are passed to its unpacked form.
type packedObject struct{ fields jsonvalue.Packed }

func (o *packedObject) Find(key ref.Val) (ref.Val, bool) {
	name, isString := key.(types.String)
	if !isString {
		return nil, false
	}
	value, found := o.fields.Field(string(name))
	if !found {
		return nil, false
	}
	return PackedValue(value), true
}

func (o *packedObject) Get(key ref.Val) ref.Val { return ValueOf(o, key) }

// ValueOf is a map's Get, by its Find.
func ValueOf(m traits.Mapper, key ref.Val) ref.Val {
	if value, found := m.Find(key); found {
		return value
	}
	return types.NewErr("no such key: %v", key)
}

func (o *packedObject) Contains(key ref.Val) ref.Val {
	_, found := o.Find(key)
	return types.Bool(found)
}

func (o *packedObject) Iterator() traits.Iterator {
	keys := make([]string, o.fields.Len())
	for i := range keys {
		keys[i], _ = o.fields.FieldAt(i)
	}
	return types.NewStringList(adapter{}, keys).Iterator()
}

func (o *packedObject) Size() ref.Val     { return types.Int(o.fields.Len()) }
func (o *packedObject) IsZeroValue() bool { return o.fields.Len() == 0 }
func (o *packedObject) Value() any        { return o.fields.UnpackObject() }
func (*packedObject) Type() ref.Type      { return types.MapType }

func (o *packedObject) unpacked() *object { return &object{o.fields.UnpackObject()} }

func (o *packedObject) Equal(other ref.Val) ref.Val      { return o.unpacked().Equal(other) }
func (o *packedObject) ConvertToType(t ref.Type) ref.Val { return o.unpacked().ConvertToType(t) }
func (o *packedObject) String() string                   { return fmt.Sprint(o.unpacked()) }

func (o *packedObject) ConvertToNative(t reflect.Type) (any, error) {
	return o.unpacked().ConvertToNative(t)
}
