package webhooks

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"
)

const (
	// maxReviewBytes is above any review from an API server with default limits. The largest holds a stored object of 2
	// MiB and its update, grown by a 3 MiB patch that copies 3 MiB more, with every byte escaped to six.
	maxReviewBytes = 64 << 20
	// smallReviewBytes covers most reviews. These never wait behind large ones.
	smallReviewBytes = 64 << 10
	// largeDecodingBytes is how much of large reviews is judged at once: decoded JSON is many times its size.
	largeDecodingBytes = 4 << 20
	// maxJudging is above the 200 writes that an API server runs at once by default.
	maxJudging = 512
)

var (
	errTooLarge   = fmt.Errorf("the review is larger than the limit of %d MiB", maxReviewBytes>>20)
	errOverloaded = errors.New("the server is overloaded")
)

// A limiter bounds the memory and the processor time that requests hold between them.
type limiter struct {
	largeBodies, largeDecoding, judging *semaphore.Weighted
	queues                              *entryQueues
}

func newLimiter() *limiter {
	return &limiter{
		largeBodies:   semaphore.NewWeighted(maxReviewBytes),
		largeDecoding: semaphore.NewWeighted(largeDecodingBytes),
		judging:       semaphore.NewWeighted(maxJudging),
		queues:        newEntryQueues(),
	}
}

// A reservation is one request's share of a limiter.
type reservation struct {
	*limiter
	heldBody, heldDecoding, heldJudging int64
	buffer                              *[]byte
	releaseSlot                         func()
}

// buffers hold small reviews, which would otherwise be most of a request's garbage.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// read returns a body of the given length, or of any length if that is negative. The bytes are valid until release.
// Memory is reserved as they arrive, so a client that announces much and sends little holds little.
func (r *reservation) read(body io.Reader, length int64) ([]byte, error) {
	if length > maxReviewBytes {
		return nil, errTooLarge
	}
	limit := length
	if length < 0 {
		limit = maxReviewBytes + 1
	}
	head := int(min(limit, smallReviewBytes))
	r.buffer = buffers.Get().(*[]byte)
	*r.buffer = slices.Grow((*r.buffer)[:0], head)
	buffer := (*r.buffer)[:0:head]
	for {
		n, err := io.ReadFull(body, buffer[len(buffer):cap(buffer)])
		buffer = buffer[:len(buffer)+n]
		switch {
		case len(buffer) > maxReviewBytes:
			return nil, errTooLarge
		case int64(len(buffer)) == length, length < 0 &&
			(errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)):
			return buffer, nil
		case err != nil:
			return nil, fmt.Errorf("reading the review: %w", err)
		}
		size := min(4*int64(len(buffer)), limit)
		more := size - int64(len(buffer))
		if !r.largeBodies.TryAcquire(more) {
			return nil, errOverloaded
		}
		r.heldBody += more
		buffer = append(make([]byte, 0, size), buffer...)
	}
}

// admit waits until there is room to judge a review of the given size that came to the given path.
func (r *reservation) admit(ctx context.Context, path string, size int) (err error) {
	// The slot comes first, so that requests queued at one entry hold none of the capacity that all entries share.
	r.releaseSlot, err = r.queues.acquire(ctx, path)
	if err != nil {
		return err
	}
	if size > smallReviewBytes {
		weight := min(int64(size), largeDecodingBytes)
		if r.largeDecoding.Acquire(ctx, weight) != nil {
			return errOverloaded
		}
		r.heldDecoding = weight
	}
	if !r.judging.TryAcquire(1) {
		return errOverloaded
	}
	r.heldJudging = 1
	return nil
}

func (r *reservation) release() {
	if r.buffer != nil {
		buffers.Put(r.buffer)
	}
	if r.releaseSlot != nil {
		r.releaseSlot()
	}
	r.judging.Release(r.heldJudging)
	r.largeDecoding.Release(r.heldDecoding)
	r.largeBodies.Release(r.heldBody)
}
