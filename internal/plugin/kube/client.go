// Package kube is the plugin's only way to the API server: reads, writes, discovery, paged lists and access reviews.
// Unlike client-go's dynamic client, it returns each request's own warnings and status code, and retries with backoff
// only what is safe to send again.
package kube

import (
	"bytes"
	"cmp"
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
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/belay-k8s/belay/internal/jsonvalue"
)

// A Client talks to one cluster. It caches nothing, and is safe for concurrent use.
type Client struct {
	rest      *rest.RESTClient
	metadata  metadata.Interface
	discovery *discovery.DiscoveryClient
	// unreachable is set when a request has used up its retries without reaching the API server. Until one gets
	// through, no request is retried, so that the thousands that follow do not each wait as long again.
	unreachable atomic.Bool
}

// New returns a Client without contacting the cluster. Unless config says otherwise, a request times out after a
// minute, and the API server's priority and fairness sets the pace.
func New(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.WarningHandlerWithContext = rest.NoWarnings{}
	config.QPS = cmp.Or(config.QPS, -1)
	config.Timeout = cmp.Or(config.Timeout, time.Minute) // the API server's own limit
	config = dynamic.ConfigFor(config)
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	client, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, err
	}
	metadataClient, metadataErr := metadata.NewForConfigAndClient(config, client.Client)
	discoveryClient, discoveryErr := discovery.NewDiscoveryClientForConfigAndClient(config, client.Client)
	return &Client{rest: client, metadata: metadataClient, discovery: discoveryClient}, cmp.Or(metadataErr,
		discoveryErr)
}

// Ref addresses an object, or a collection if it has no Name.
type Ref struct {
	Resource        schema.GroupVersionResource
	Namespace, Name string
	Subresource     string
}

// PluginManager is the field manager of the writes that are not a user's manifests, such as a change to a lock.
const PluginManager = "kubectl-belay"

// Write holds the options of a write. Manager is the field manager.
type Write struct {
	Manager       string
	DryRun, Force bool
}

// Answer is the API server's response. A refused request may have Warnings too.
type Answer struct {
	Object   map[string]any
	Created  bool
	Warnings []string
}

// Get returns an object or a list, and nil if there is none.
func (c *Client) Get(ctx context.Context, ref Ref) (map[string]any, error) {
	answer, err := c.send(ctx, true, func() *rest.Request { return c.request(http.MethodGet, ref) })
	return answer.Object, ignoreNotFound(err)
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// GetInto is Get for a Go type. It leaves into as it is if there is no object.
func (c *Client) GetInto(ctx context.Context, ref Ref, into any) (found bool, err error) {
	return c.getInto(ctx, func() *rest.Request { return c.request(http.MethodGet, ref) }, into)
}

func (c *Client) getInto(ctx context.Context, build func() *rest.Request, into any) (found bool, err error) {
	answer, err := c.send(ctx, true, build)
	if answer.Object == nil || err != nil {
		return false, ignoreNotFound(err)
	}
	return true, runtime.DefaultUnstructuredConverter.FromUnstructured(answer.Object, into)
}

// Create creates an object, or a subresource of one. Unless it is a dry run, it is retried only after a 429, which
// the API server sends before it does anything. After a lost response, a retry could create the object twice.
func (c *Client) Create(ctx context.Context, ref Ref, object any, w Write) (Answer, error) {
	if ref.Subresource == "" {
		ref.Name = ""
	}
	return c.write(ctx, w.DryRun, object, w, func() *rest.Request {
		return c.request(http.MethodPost, ref).SetHeader("Content-Type",
			runtime.ContentTypeJSON).Param("fieldValidation", "Strict")
	})
}

// Apply is a server-side apply.
func (c *Client) Apply(ctx context.Context, ref Ref, object any, w Write) (Answer, error) {
	return c.Patch(ctx, ref, types.ApplyYAMLPatchType, object, w)
}

// DryRunDelete asks what the API server says to the deletion of an object. The plugin never deletes one.
func (c *Client) DryRunDelete(ctx context.Context, ref Ref) (Answer, error) {
	return c.send(ctx, true, func() *rest.Request {
		return c.request(http.MethodDelete, ref).Param("dryRun", "All").Param("propagationPolicy", "Background")
	})
}

// Patch sends a patch. It may be retried, so it must be idempotent.
func (c *Client) Patch(ctx context.Context, ref Ref, kind types.PatchType, patch any, w Write) (Answer, error) {
	return c.write(ctx, true, patch, w, func() *rest.Request {
		request := c.request(http.MethodPatch, ref).SetHeader("Content-Type", string(kind))
		if kind != types.ApplyYAMLPatchType {
			return request.Param("fieldValidation", "Strict")
		}
		// An apply always refuses unknown fields. Any other setting only makes the API server parse the body a second
		// time to look for duplicate keys, which JSON encoded from a map cannot have.
		return request.Param("fieldValidation", "Ignore").Param("force", strconv.FormatBool(w.Force))
	})
}

func (c *Client) write(
	ctx context.Context, idempotent bool, object any, w Write, start func() *rest.Request,
) (Answer, error) {
	body, err := encode(object)
	if err != nil {
		return Answer{}, err
	}
	return c.send(ctx, idempotent, func() *rest.Request {
		request := start().Body(body).Param("fieldManager", w.Manager)
		if w.DryRun {
			request.Param("dryRun", "All")
		}
		return request
	})
}

// isYAMLControl reports whether a character may be unescaped in JSON but not in YAML. The API server reads an apply
// as YAML, so it refuses most of these, and takes U+0085 for a line break.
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
		request.Name(ref.Name).SubResource(ref.Subresource)
	}
	return request
}

// send makes a request, and retries it after a 429 or, if it is idempotent, after a transient failure.
func (c *Client) send(ctx context.Context, idempotent bool, build func() *rest.Request) (Answer, error) {
	// Five waits, of about six seconds in all.
	backoff := wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.1, Steps: 5}
	for {
		request := build().MaxRetries(0)
		if err := request.Error(); err != nil {
			return Answer{}, apierrors.NewBadRequest(err.Error()) // such as a name that cannot be part of a URL
		}
		result := request.Do(ctx)
		err := result.Error()
		retriable := apierrors.IsTooManyRequests(err) || idempotent && isTransient(err)
		if !retriable || CauseOf(err) == DeniedByWebhook { // A webhook may deny with any status code.
			c.unreachable.Store(false)
			return answerOf(result, err)
		}
		if backoff.Steps == 0 || c.unreachable.Load() {
			if !errors.As(err, new(apierrors.APIStatus)) {
				c.unreachable.Store(true)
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

// isTransient reports whether a failure may be over in a moment. A timeout is not retried, since it has already
// taken long.
func isTransient(err error) bool {
	if err == nil || errors.Is(err, context.Canceled) {
		return false
	}
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		s := status.Status()
		return s.Code == http.StatusBadGateway || s.Code == http.StatusServiceUnavailable ||
			apierrors.IsServerTimeout(err) ||
			s.Code == http.StatusInternalServerError && CauseOf(err) == NoAnswer
	}
	var network net.Error
	return !errors.As(err, &network) || !network.Timeout()
}
