// Package kube talks to the API server for pkg/bundle. Unlike client-go's
// dynamic client, it returns each request's own warnings and status code, and
// retries with backoff only what is safe to send again.
package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path"
	"strconv"
	"sync/atomic"
	"time"
	"unicode/utf8"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/belay-k8s/belay/internal/jsonvalue"
)

// Client is safe for concurrent use.
type Client struct {
	rest *rest.RESTClient
	// down is set while the cluster is unreachable after a request's whole backoff, so
	// that the thousands of requests behind it do not each wait as long again.
	down atomic.Bool
}

// Tuned returns a copy of config that logs no warnings, waits for no answer for ever, and leaves its
// pace to the API server unless it sets a QPS.
func Tuned(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.WarningHandlerWithContext = rest.NoWarnings{}
	if config.QPS == 0 {
		config.QPS = -1
	}
	if config.Timeout == 0 {
		config.Timeout = time.Minute // the API server's own limit
	}
	return config
}

// New returns a client with a Tuned config.
func New(config *rest.Config) (*Client, error) {
	config = dynamic.ConfigFor(Tuned(config))
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	client, err := rest.UnversionedRESTClientFor(config)
	return &Client{rest: client}, err
}

// Ref addresses an object, or a collection if it has no Name.
type Ref struct {
	Resource        schema.GroupVersionResource
	Namespace, Name string
}

// Write says how to write.
type Write struct {
	Manager       string
	DryRun, Force bool
}

// Answer is what the API server said. A refusal may have Warnings too.
type Answer struct {
	Object   map[string]any
	Created  bool
	Warnings []string
}

// Get returns an object or a list, and nil if there is none.
func (c *Client) Get(ctx context.Context, ref Ref) (map[string]any, error) {
	answer, err := c.send(ctx, true, func() *rest.Request { return c.request(http.MethodGet, ref) })
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return answer.Object, err
}

// GetInto is Get for a Go type. It leaves into as it is if there is no object.
func (c *Client) GetInto(ctx context.Context, ref Ref, into any) (found bool, err error) {
	object, err := c.Get(ctx, ref)
	if object == nil || err != nil {
		return false, err
	}
	return true, runtime.DefaultUnstructuredConverter.FromUnstructured(object, into)
}

// Create creates an object. Unless it is a dry run, it is sent again only if the
// server turned it away unread: a lost answer must not create it twice.
func (c *Client) Create(ctx context.Context, ref Ref, object any, w Write) (Answer, error) {
	ref.Name = ""
	return c.write(ctx, w.DryRun, object, w, func() *rest.Request {
		return c.request(http.MethodPost, ref).SetHeader("Content-Type", runtime.ContentTypeJSON).Param("fieldValidation", "Strict")
	})
}

// Apply is a server-side apply.
func (c *Client) Apply(ctx context.Context, ref Ref, object any, w Write) (Answer, error) {
	return c.Patch(ctx, ref, types.ApplyYAMLPatchType, object, w)
}

// Patch sends a patch that has the same effect however often it is applied.
func (c *Client) Patch(ctx context.Context, ref Ref, kind types.PatchType, patch any, w Write) (Answer, error) {
	return c.write(ctx, true, patch, w, func() *rest.Request {
		request := c.request(http.MethodPatch, ref).SetHeader("Content-Type", string(kind))
		if kind != types.ApplyYAMLPatchType {
			return request.Param("fieldValidation", "Strict")
		}
		// An apply always refuses unknown fields. Any other setting has the server
		// parse it a second time, for repeated keys, which ours cannot have.
		return request.Param("fieldValidation", "Ignore").Param("force", strconv.FormatBool(w.Force))
	})
}

func (c *Client) write(ctx context.Context, repeatable bool, object any, w Write, start func() *rest.Request) (Answer, error) {
	body, err := encode(object)
	if err != nil {
		return Answer{}, err
	}
	return c.send(ctx, repeatable, func() *rest.Request {
		request := start().Body(body).Param("fieldManager", w.Manager)
		if w.DryRun {
			request.Param("dryRun", "All")
		}
		return request
	})
}

// isYAMLControl is true of what may stand in JSON as it is, but not in YAML, as which the
// API server reads an apply: it refuses most of these, and takes U+0085 for a line break.
func isYAMLControl(r rune) bool { return r >= 0x7f && r <= 0x9f || r == 0xfffe || r == 0xffff }

func encode(object any) ([]byte, error) {
	body, err := json.Marshal(object)
	if !bytes.ContainsFunc(body, isYAMLControl) {
		return body, err
	}
	var escaped []byte
	for _, r := range string(body) {
		if isYAMLControl(r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}
	return escaped, nil
}

func versionPath(version schema.GroupVersion) string {
	if version.Group == "" {
		return path.Join("/api", version.Version)
	}
	return path.Join("/apis", version.Group, version.Version)
}

func (c *Client) request(method string, ref Ref) *rest.Request {
	request := c.rest.Verb(method).AbsPath(versionPath(ref.Resource.GroupVersion())).
		NamespaceIfScoped(ref.Namespace, ref.Namespace != "").Resource(ref.Resource.Resource)
	if ref.Name != "" {
		request.Name(ref.Name)
	}
	return request
}

func (c *Client) send(ctx context.Context, repeatable bool, build func() *rest.Request) (Answer, error) {
	// Five waits, of about six seconds in all.
	backoff := wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.1, Steps: 5}
	for {
		result := build().MaxRetries(0).Do(ctx)
		err := result.Error()
		if !apierrors.IsTooManyRequests(err) && (!repeatable || !isTransient(err)) || isWebhookRefusal(err) {
			c.down.Store(false)
			return answerOf(result, err)
		}
		if backoff.Steps == 0 || c.down.Load() {
			if !errors.As(err, new(apierrors.APIStatus)) {
				c.down.Store(true)
			}
			return Answer{}, err
		}
		pause := backoff.Step()
		if seconds, asked := apierrors.SuggestsClientDelay(err); asked {
			pause = max(pause, time.Duration(min(seconds, 10))*time.Second)
		}
		select {
		case <-ctx.Done():
			return Answer{}, ctx.Err()
		case <-time.After(pause):
		}
	}
}

func answerOf(result rest.Result, err error) (Answer, error) {
	var answer Answer
	for _, warning := range result.Warnings() {
		answer.Warnings = append(answer.Warnings, warning.Text)
	}
	if err != nil {
		return answer, err
	}
	body, _ := result.WasCreated(&answer.Created).Raw()
	answer.Object, err = jsonvalue.Decode(body)
	return answer, err
}

// isTransient is true of failures that are over in a moment. A timeout is not:
// it has had its wait.
func isTransient(err error) bool {
	if err == nil || errors.Is(err, context.Canceled) {
		return false
	}
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		s := status.Status()
		return s.Code == http.StatusBadGateway || s.Code == http.StatusServiceUnavailable || apierrors.IsServerTimeout(err) ||
			s.Code == http.StatusInternalServerError && CauseOf(err) == NoAnswer
	}
	var network net.Error
	return !errors.As(err, &network) || !network.Timeout()
}

func isWebhookRefusal(err error) bool { return err != nil && CauseOf(err) == DeniedByWebhook }
