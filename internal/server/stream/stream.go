// Package stream lists and watches objects as JSON, a few at a time. An informer would hold them all, and the dynamic
// client a whole page of them, decoded.
package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

const (
	// minPageSize keeps each of the API server's bursts of work short.
	minPageSize = 100
	// pageDivisor makes a page a fiftieth of what remains, if that is more than minPageSize. For each page, etcd walks
	// all remaining keys, so with pages of a fixed size its work would grow with the square of their number.
	pageDivisor = 50
	// readAhead bounds how much of a page is held. Most pages fit, and so keep no request open while they are judged.
	readAhead   = 2 << 20
	callTimeout = 2 * time.Minute
)

// A Stream reads the objects of one resource.
type Stream struct {
	Client   rest.Interface
	Resource schema.GroupVersionResource
	// Selection keeps lists and watches to some of the objects.
	Selection
}

// A Selection is applied by the API server. The zero value selects all of each object.
type Selection struct {
	Namespace, Name, LabelSelector string
	MetadataOnly                   bool
}

// In returns the stream of one namespace, or of all for "".
func (s Stream) In(namespace string) Stream {
	s.Namespace = namespace
	return s
}

// Request starts a call on the resource, in the stream's namespace.
func (s Stream) Request(verb string) *rest.Request {
	root := "/apis"
	if s.Resource.Group == "" {
		root = "/api"
	}
	return s.Client.Verb(verb).AbsPath(root, s.Resource.Group, s.Resource.Version).
		NamespaceIfScoped(s.Namespace, s.Namespace != "").Resource(s.Resource.Resource).
		SetHeader("Accept", "application/json").SetHeader("Accept-Encoding", "identity")
}

// read starts a list or a watch. metadataKind is the kind in which it gives metadata.
func (s Stream) read(metadataKind string) *rest.Request {
	request := s.Request("GET")
	if s.Name != "" {
		request.Param("fieldSelector", fields.OneTermEqualSelector("metadata.name", s.Name).String())
	}
	if s.LabelSelector != "" {
		request.Param("labelSelector", s.LabelSelector)
	}
	if s.MetadataOnly {
		// An aggregated API may have only whole objects.
		request.SetHeader("Accept", "application/json;as="+metadataKind+";g=meta.k8s.io;v=v1,application/json")
	}
	return request
}

func (s Stream) page(limit int64) *rest.Request {
	return s.read("PartialObjectMetadataList").Param("limit", strconv.FormatInt(limit, 10))
}

// Version returns the resourceVersion from which a watch sees every later change.
func (s Stream) Version(ctx context.Context) (string, error) {
	page, err := readPage(ctx, s.page(1), func([]byte) error { return nil })
	return page.ResourceVersion, err
}

// Get visits one object, if it exists. It lists by name, so that Belay needs no permission to get.
func (s Stream) Get(ctx context.Context, name cache.ObjectName, visit func([]byte) error) error {
	s.Namespace, s.Name = name.Namespace, name.Name
	_, err := readPage(ctx, s.page(minPageSize), visit)
	return err
}

// List visits the objects, and returns the resourceVersion from which a watch sees every later change. It tells
// fetched how long each page took to come.
func (s Stream) List(
	ctx context.Context, fetched func(since time.Time), visit func([]byte) error,
) (version string, err error) {
	var objects, bytes int64
	for token, limit := "", int64(minPageSize); ; {
		asked := time.Now()
		page, err := readPage(ctx, s.page(limit).Param("continue", token),
			func(object []byte) error {
				objects++
				bytes += int64(len(object))
				if !asked.IsZero() {
					fetched(asked)
					asked = time.Time{}
				}
				return visit(object)
			})
		// A list that outlives its snapshot goes on in a newer one. The watch has what changed between them.
		status, ok := errors.AsType[*apierrors.StatusError](err)
		if ok && apierrors.IsResourceExpired(err) && status.ErrStatus.Continue != "" {
			page, err = status.ErrStatus.ListMeta, nil
		}
		token, version = page.Continue, cmp.Or(version, page.ResourceVersion)
		if err != nil || token == "" {
			return version, err
		}
		if page.RemainingItemCount != nil && bytes > 0 {
			limit = max(minPageSize, min(*page.RemainingItemCount/pageDivisor, readAhead*objects/bytes))
		}
	}
}

func readPage(ctx context.Context, request *rest.Request, visit func([]byte) error) (page metav1.ListMeta, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	body, err := request.Stream(ctx)
	if err != nil {
		return page, err
	}
	defer body.Close()
	items := &batch{visit: visit}
	list := struct {
		Metadata *metav1.ListMeta `json:"metadata"`
		Items    *batch           `json:"items"`
	}{&page, items}
	err = json.UnmarshalRead(body, &list, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return page, fmt.Errorf("reading a list: %w", err)
	}
	return page, items.flush()
}

// A batch hands on the items of a list while that is being read.
type batch struct {
	visit func([]byte) error
	items []jsontext.Value
	size  int
}

func (b *batch) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() != ']' {
		var item jsontext.Value
		item, err = decoder.ReadValue()
		b.items = append(b.items, item.Clone())
		b.size += len(item)
		if err == nil && b.size > readAhead {
			err = b.flush()
		}
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return err
}

func (b *batch) flush() error {
	items := b.items
	b.items, b.size = nil, 0
	for _, item := range items {
		if err := b.visit(item); err != nil {
			return err
		}
	}
	return nil
}
