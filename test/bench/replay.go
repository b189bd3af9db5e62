package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	connections = 16
	// serial is a placeholder in a review's uid and names. Each request replaces it with a new number.
	serial = "000000000000"
)

var lastSerial atomic.Int64

// A target is a webhook in a process on this machine.
type target struct {
	pid           int
	address, path string
	authority     []byte
}

// Substrings that a response must contain.
const (
	allowed = `"allowed":true`
	refused = `"allowed":false`
	patched = `"patchType":"JSONPatch"`
)

// A sample is the measurement of one server in one round.
type sample struct {
	cpu, p50, p99 time.Duration
	perSecond     float64
	memory
}

// replay sends a review over each connection, again as soon as it is answered, and checks every answer.
func (t target) replay(ctx context.Context, review []byte, want string, length time.Duration) (sample, error) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(t.authority)
	var clients [connections]*tls.Conn
	for i := range clients {
		client, err := tls.Dial("tcp", t.address,
			&tls.Config{RootCAs: roots, ServerName: serverName, NextProtos: []string{"http/1.1"}})
		if err != nil {
			return sample{}, err
		}
		defer client.Close()
		clients[i] = client
	}
	request := fmt.Appendf(nil,
		"POST %s?timeout=10s HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
		t.path, serverName, len(review), review)

	before, err := usageOf(t.pid)
	if err != nil {
		return sample{}, err
	}
	start := time.Now()
	var latencies [connections][]time.Duration
	group, ctx := errgroup.WithContext(ctx)
	for i, client := range clients {
		group.Go(func() (err error) {
			latencies[i], err = sendRequests(ctx, client, bytes.Clone(request), want, start.Add(length))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return sample{}, err
	}
	took, all := time.Since(start), slices.Concat(latencies[:]...)
	after, err := usageOf(t.pid)
	return sample{
		cpu: (after.cpu - before.cpu) / time.Duration(len(all)),
		p50: quantile(all, 0.5), p99: quantile(all, 0.99), perSecond: float64(len(all)) / took.Seconds(),
		memory: after.memory,
	}, err
}

// sendRequests writes raw HTTP, since the client shares the machine with the server and should use little CPU.
func sendRequests(
	ctx context.Context, client *tls.Conn, request []byte, want string, until time.Time,
) ([]time.Duration, error) {
	var places []int
	for at := 0; bytes.Contains(request[at:], []byte(serial)); at += len(serial) {
		at += bytes.Index(request[at:], []byte(serial))
		places = append(places, at)
	}
	if err := client.SetDeadline(until.Add(30 * time.Second)); err != nil {
		return nil, err
	}
	answers := bufio.NewReader(client)
	var latencies []time.Duration
	for len(latencies) == 0 || time.Now().Before(until) && ctx.Err() == nil {
		number := fmt.Appendf(nil, "%012d", lastSerial.Add(1))
		for _, at := range places {
			copy(request[at:], number)
		}
		sent := time.Now()
		if _, err := client.Write(request); err != nil {
			return nil, err
		}
		response, err := http.ReadResponse(answers, nil)
		if err != nil {
			return nil, err
		}
		answer, err := io.ReadAll(response.Body)
		response.Body.Close()
		latencies = append(latencies, time.Since(sent))
		if err != nil {
			return nil, err
		}
		if !bytes.Equal(uidIn(answer), uidIn(request)) || !bytes.Contains(answer, []byte(want)) {
			return nil, fmt.Errorf("want %s for %s, got %s: %s", want, uidIn(request), response.Status, answer)
		}
	}
	return latencies, ctx.Err()
}

func quantile[T time.Duration | float64](values []T, q float64) T {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)-1)+0.5)]
}
