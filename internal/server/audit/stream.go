package audit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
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
	watchBuffer = 8
	callTimeout = 2 * time.Minute
)

// A stream reads the objects of one resource as JSON, a few at a time. An informer would hold them all,
// and the dynamic client a whole page of them, decoded.
type stream struct {
	client   rest.Interface
	resource schema.GroupVersionResource
}

func (s stream) request(verb, namespace string) *rest.Request {
	root := "/apis"
	if s.resource.Group == "" {
		root = "/api"
	}
	return s.client.Verb(verb).AbsPath(root, s.resource.Group, s.resource.Version).
		NamespaceIfScoped(namespace, namespace != "").Resource(s.resource.Resource).
		SetHeader("Accept", "application/json").SetHeader("Accept-Encoding", "identity")
}

// version returns the resourceVersion from which a watch sees every later change.
func (s stream) version(ctx context.Context) (string, error) {
	page, err := readPage(ctx, s.request("GET", "").Param("limit", "1"), func([]byte) error { return nil })
	return page.ResourceVersion, err
}

// get visits one object, if it exists. It lists by name, so that Belay needs no permission to get.
func (s stream) get(ctx context.Context, name cache.ObjectName, visit func([]byte) error) error {
	_, err := readPage(ctx, s.request("GET", name.Namespace).Param("fieldSelector",
		fields.OneTermEqualSelector("metadata.name", name.Name).String()), visit)
	return err
}

// list visits the objects of a namespace, or of all for "". It tells fetched how long each page took to come.
func (s stream) list(
	ctx context.Context, namespace string, fetched func(since time.Time), visit func([]byte) error,
) error {
	var objects, bytes int64
	for token, limit := "", int64(minPageSize); ; {
		asked := time.Now()
		page, err := readPage(ctx,
			s.request("GET", namespace).Param("limit", strconv.FormatInt(limit, 10)).Param("continue", token),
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
		token = page.Continue
		if err != nil || token == "" {
			return err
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

// A watchEvent is an event of a watch or, if err is set, why there will be no more.
type watchEvent struct {
	Type   watch.EventType `json:"type"`
	Object jsontext.Value  `json:"object"`
	err    error
}

// watch sends every change after a version, across as many requests as it takes.
func (s stream) watch(ctx context.Context, version string) (<-chan watchEvent, error) {
	body, err := s.openWatch(ctx, version)
	if err != nil {
		return nil, err
	}
	events := make(chan watchEvent, watchBuffer)
	send := func(event watchEvent) {
		select {
		case events <- event:
		case <-ctx.Done():
		}
	}
	go func() {
		var err error
		for err == nil {
			opened := time.Now()
			err = readEvents(body, &version, send)
			if err == nil {
				sleep(ctx, time.Second-time.Since(opened))
				body, err = s.openWatch(ctx, version)
			}
		}
		send(watchEvent{err: err})
	}()
	return events, nil
}

// openWatch asks for five to ten minutes, as an informer does. Each new request is authorized anew.
func (s stream) openWatch(ctx context.Context, version string) (io.ReadCloser, error) {
	return s.request("GET", "").Param("watch", "true").Param("allowWatchBookmarks", "true").
		Param("resourceVersion", version).Param("timeoutSeconds", strconv.Itoa(300+rand.IntN(300))).Stream(ctx)
}

// readEvents sends on the events of one watch response, and keeps version at the last one seen. A broken connection is
// no error, since the watch can be resumed. An error event from the API server is.
func readEvents(body io.ReadCloser, version *string, send func(watchEvent)) error {
	defer body.Close()
	decoder := jsontext.NewDecoder(body, jsontext.AllowInvalidUTF8(true))
	for event := (watchEvent{}); json.UnmarshalDecode(decoder, &event) == nil; event = (watchEvent{}) {
		if event.Type == watch.Error {
			status := &apierrors.StatusError{}
			return errors.Join(json.Unmarshal(event.Object, &status.ErrStatus), status)
		}
		var object struct {
			Metadata metav1.ListMeta `json:"metadata"`
		}
		if err := json.Unmarshal(event.Object, &object, jsontext.AllowInvalidUTF8(true)); err != nil {
			return err
		}
		*version = object.Metadata.ResourceVersion
		if event.Type != watch.Bookmark {
			send(event)
		}
	}
	return nil
}
