package output

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
)

// Progress shows how far long work has come: on a terminal as one line that
// rewrites itself, elsewhere as a line now and then. Short work shows nothing.
type Progress struct {
	stop, stopped chan struct{}

	mu     sync.Mutex
	status string
}

// StartProgress starts showing progress on w, until Stop.
func StartProgress(w io.Writer) *Progress {
	p := &Progress{stop: make(chan struct{}), stopped: make(chan struct{})}
	interval, format, erase := 5*time.Second, "%s\n", ""
	if isTerminal(w) {
		interval, format, erase = 250*time.Millisecond, "\r\x1b[K%s", "\r\x1b[K"
	}
	go func() {
		defer close(p.stopped)
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-p.stop:
				fmt.Fprint(w, erase)
				return
			case <-ticker.C:
				p.mu.Lock()
				status := p.status
				p.mu.Unlock()
				if status != "" {
					fmt.Fprintf(w, format, fitToWidth(w, status))
				}
			}
		}
	}()
	return p
}

// fitToWidth drops the middle of a line that is too wide for the terminal, since a wrapped line cannot be rewritten.
func fitToWidth(w io.Writer, line string) string {
	file, ok := w.(*os.File)
	if !ok {
		return line
	}
	const tail = 16 // keeps the count
	width, _, err := term.GetSize(int(file.Fd()))
	if runes := []rune(line); err == nil && width > 2*tail && len(runes) >= width {
		return string(runes[:width-tail-4]) + "..." + string(runes[len(runes)-tail:])
	}
	return line
}

// Update sets what is shown next. A total of 0 is one that is not known.
func (p *Progress) Update(step string, done, total int) {
	status := fmt.Sprintf("%s: %d", Line(step), done)
	if total > 0 {
		status += fmt.Sprintf(" of %d", total)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.status = status
}

// Stop clears the line. Call it once, before printing anything else.
func (p *Progress) Stop() {
	close(p.stop)
	<-p.stopped
}
