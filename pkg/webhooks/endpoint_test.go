package webhooks

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/go-logr/logr"
	"golang.org/x/sync/semaphore"
	admissionv1 "k8s.io/api/admission/v1"
)

func reviewWith(request string) string {
	return `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {` + request + `}}`
}

var createReview = reviewWith(
	`"uid": "u", "operation": "CREATE", "object": {"metadata": {"name": "a"}}, "oldObject": null`)

func allowAll(context.Context, *admissionv1.AdmissionRequest) (answer, error) { return answer{}, nil }

func postReview(handler http.Handler, body io.Reader) *httptest.ResponseRecorder {
	request := httptest.NewRequest(http.MethodPost, "/?timeout=10s", body)
	request.Header.Set("Content-Type", "application/json")
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, request)
	return recorder
}

func wantHTTP(t *testing.T, got *httptest.ResponseRecorder, status int, text string) {
	t.Helper()
	if got.Code != status || !strings.Contains(got.Body.String(), text) {
		t.Errorf("got %d %q, want %d with %q", got.Code, got.Body, status, text)
	}
}

func TestAMalformedReviewIsRefusedWithItsCause(t *testing.T) {
	endpoint := newEndpoint("test", allowAll, newLimiter(), logr.Discard())
	for body, cause := range map[string]string{
		"":                 "not an AdmissionReview",
		createReview[:50]:  "not an AdmissionReview",
		createReview + "x": "not an AdmissionReview",
		reviewWith(`"object": ` + strings.Repeat(`{"a":`, 20000)): "exceeded max depth",
		strings.Replace(createReview, "/v1", "/v1beta1",
			1): `found kind "AdmissionReview" of "admission.k8s.io/v1beta1"`,
		`{"apiVersion": "v1", "kind": "Pod"}`:                       `found kind "Pod"`,
		reviewWith(``):                                              "no request.uid",
		reviewWith(`"uid": "u", "operation": "PATCH"`):              `unknown request.operation "PATCH"`,
		reviewWith(`"uid": "u", "operation": "CREATE"`):             "no request.object",
		reviewWith(`"uid": "u", "object": [1]`):                     "want an object or null",
		strings.Replace(createReview, `"CREATE"`, `"UPDATE"`, 1):    "no request.oldObject",
		strings.Replace(createReview, `"uid": "u"`, `"uid": {}`, 1): "/request/uid",
	} {
		wantHTTP(t, postReview(endpoint, strings.NewReader(body)), http.StatusBadRequest, cause)
	}
	for method, status := range map[string]int{
		http.MethodGet: http.StatusMethodNotAllowed, http.MethodPost: http.StatusUnsupportedMediaType,
	} {
		recorder := httptest.NewRecorder()
		endpoint.ServeHTTP(recorder, httptest.NewRequest(method, "/", strings.NewReader(createReview)))
		wantHTTP(t, recorder, status, "want")
	}
	wantHTTP(t, postReview(endpoint, strings.NewReader(createReview)), http.StatusOK, `"uid":"u","allowed":true`)
}

func TestTheSizeLimitHoldsWithAndWithoutAContentLength(t *testing.T) {
	endpoint := newEndpoint("test", allowAll, newLimiter(), logr.Discard())
	body := append([]byte(createReview), bytes.Repeat([]byte(" "), maxReviewBytes+1-len(createReview))...)
	for _, hide := range []func(io.Reader) io.Reader{func(r io.Reader) io.Reader { return r }, iotest.HalfReader} {
		wantHTTP(t, postReview(endpoint, hide(bytes.NewReader(body))), http.StatusRequestEntityTooLarge,
			"limit of 64 MiB")
		wantHTTP(t, postReview(endpoint, hide(bytes.NewReader(body[:maxReviewBytes]))), http.StatusOK, `"allowed":true`)
	}
}

func TestAnUnfinishedBodyIsAnsweredWithoutTheRestOfIt(t *testing.T) {
	server := httptest.NewServer(newEndpoint("test", allowAll, newLimiter(), logr.Discard()))
	defer server.Close()
	for length, want := range map[int]int{
		maxReviewBytes + 1: http.StatusRequestEntityTooLarge, 100: http.StatusBadRequest,
	} {
		connection, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintf(connection, "POST /?timeout=50ms HTTP/1.1\r\nHost: belay\r\nContent-Type: application/json\r\n"+
			"Content-Length: %d\r\n\r\n{", length)
		response, err := http.ReadResponse(bufio.NewReader(connection), nil)
		connection.Close()
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("Content-Length %d: got %s, want %d", length, response.Status, want)
		}
	}
}

func TestWhenLargeReviewsFillTheRoomOnlyTheyAreShed(t *testing.T) {
	limits := newLimiter()
	endpoint := newEndpoint("test", allowAll, limits, logr.Discard())
	large := createReview + strings.Repeat(" ", smallReviewBytes)
	if !limits.largeBodies.TryAcquire(maxReviewBytes) {
		t.Fatal("a new limiter has no room")
	}
	wantHTTP(t, postReview(endpoint, strings.NewReader(large)), http.StatusServiceUnavailable, "overloaded")
	wantHTTP(t, postReview(endpoint, strings.NewReader(createReview)), http.StatusOK, `"allowed":true`)
	limits.largeBodies.Release(maxReviewBytes)
	wantHTTP(t, postReview(endpoint, strings.NewReader(large)), http.StatusOK, `"allowed":true`)
}

func TestWithNoRoomToJudgeAReviewIsShedAndGivesBackWhatItHeld(t *testing.T) {
	limits := newLimiter()
	endpoint := newEndpoint("test", allowAll, limits, logr.Discard())
	large := createReview + strings.Repeat(" ", smallReviewBytes)
	hurried := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.RawQuery = "timeout=10ms"
		endpoint.ServeHTTP(w, r)
	})
	take := func(room *semaphore.Weighted, all int64) {
		t.Helper()
		if !room.TryAcquire(all) {
			t.Fatal("a request has kept some room")
		}
	}

	take(limits.judging, maxJudging)
	for _, review := range []string{createReview, large} {
		wantHTTP(t, postReview(endpoint, strings.NewReader(review)), http.StatusServiceUnavailable, "overloaded")
	}
	limits.judging.Release(maxJudging)

	take(limits.largeDecoding, largeDecodingBytes)
	wantHTTP(t, postReview(hurried, strings.NewReader(large)), http.StatusServiceUnavailable, "overloaded")
	wantHTTP(t, postReview(endpoint, strings.NewReader(createReview)), http.StatusOK, `"allowed":true`)
	take(limits.largeBodies, maxReviewBytes)
	take(limits.judging, maxJudging)
}

func TestAFaultIsAnHTTPErrorSoThatFailurePolicyDecides(t *testing.T) {
	for cause, handle := range map[string]handler{
		"no luck": func(context.Context, *admissionv1.AdmissionRequest) (answer, error) {
			return answer{}, errors.New("no luck")
		},
		"handler panicked with a string\n": func(context.Context, *admissionv1.AdmissionRequest) (answer, error) {
			panic("a secret")
		},
	} {
		wantHTTP(t, postReview(newEndpoint("test", handle, newLimiter(), logr.Discard()),
			strings.NewReader(createReview)), http.StatusInternalServerError, cause)
	}
}

func FuzzAReviewDecodesAsTheStandardLibraryHasIt(f *testing.F) {
	f.Add([]byte(createReview))
	f.Add([]byte(reviewWith(`"uid":"u","operation":"UPDATE","dryRun":true,"userInfo":{"groups":["g"],` +
		`"extra":{"a":["b"]}},"options":{"a":1},` +
		`"object" : {"metadata":{"annotations":{"belay.dev/locked-fields":"a[b"}}} ` +
		`,"oldObject":{"a":[1],"metadata":{"annotations":{"belay.dev/create-only":"true"}}}`)))
	f.Add([]byte(reviewWith(`"uid":"u","operation":"DELETE","oldObject":{"metadata":7}`)))
	f.Fuzz(func(t *testing.T, body []byte) {
		req, err := decodeReview(body)
		if err != nil {
			return
		}
		if request, err := lockRequest(req); err == nil {
			_, _ = new(locks).judge.Validate(request, func() (bool, error) { return false, nil }) // It must not panic.
		}
		// A round trip leaves out where the two differ on purpose, such as in the letter case of names.
		clean, err := json.Marshal(admissionv1.AdmissionReview{TypeMeta: reviewType, Request: req})
		if err != nil {
			t.Fatalf("the decoded objects are not JSON: %v", err)
		}
		var want admissionv1.AdmissionReview
		got, err := decodeReview(clean)
		if err := errors.Join(err, json.Unmarshal(clean, &want)); err != nil || !reflect.DeepEqual(got, want.Request) {
			t.Fatalf("got %+v, %v; want %+v", got, err, want.Request)
		}
	})
}
