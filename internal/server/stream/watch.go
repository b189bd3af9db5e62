package stream

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

const watchBuffer = 8

// An Event is an event of a watch or, if Err is set, why there will be no more.
type Event struct {
	Type   watch.EventType `json:"type"`
	Object jsontext.Value  `json:"object"`
	Err    error
}

// Watch sends every change after a version, across as many requests as it takes.
func (s Stream) Watch(ctx context.Context, version string) (<-chan Event, error) {
	body, err := s.openWatch(ctx, version)
	if err != nil {
		return nil, err
	}
	events := make(chan Event, watchBuffer)
	send := func(event Event) {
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
				select {
				case <-ctx.Done():
				case <-time.After(time.Second - time.Since(opened)):
				}
				body, err = s.openWatch(ctx, version)
			}
		}
		send(Event{Err: err})
	}()
	return events, nil
}

// openWatch asks for five to ten minutes, as an informer does. Each new request is authorized anew.
func (s Stream) openWatch(ctx context.Context, version string) (io.ReadCloser, error) {
	return s.read("PartialObjectMetadata").Param("watch", "true").Param("allowWatchBookmarks", "true").
		Param("resourceVersion", version).Param("timeoutSeconds", strconv.Itoa(300+rand.IntN(300))).Stream(ctx)
}

// readEvents sends on the events of one watch response, and keeps version at the last one seen. A broken connection is
// no error, since the watch can be resumed. An error event from the API server is.
func readEvents(body io.ReadCloser, version *string, send func(Event)) error {
	defer body.Close()
	decoder := jsontext.NewDecoder(body, jsontext.AllowInvalidUTF8(true))
	for event := (Event{}); json.UnmarshalDecode(decoder, &event) == nil; event = (Event{}) {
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
