package helm

import (
	"bufio"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec" //nolint:depguard // the only program that it starts is this one
	"runtime"
	"time"
)

// ErrLimit means that a chart was stopped for its time or its memory.
var ErrLimit = errors.New("was stopped")

// A Pool renders in a few workers, which start when they are first needed. It is safe for concurrent use.
type Pool struct {
	// Timeout replaces the limit on a render's time.
	Timeout time.Duration
	// slots holds each idle worker, and nil for one that isn't running.
	slots chan *worker
}

// NewPool returns a pool that has to be closed.
func NewPool() *Pool {
	p := &Pool{slots: make(chan *worker, min(runtime.GOMAXPROCS(0), 4))}
	for range cap(p.slots) {
		p.slots <- nil
	}
	return p
}

// Close waits for the renders that are under way, and ends the workers.
func (p *Pool) Close() {
	for range cap(p.slots) {
		(<-p.slots).stop()
	}
	for range cap(p.slots) {
		p.slots <- nil
	}
}

// Render returns what helm template would. A chart's own error may quote its values.
func (p *Pool) Render(ctx context.Context, request Request) (Reply, error) {
	w := <-p.slots
	defer func() { p.slots <- w }()
	if w == nil {
		var err error
		if w, err = start(); err != nil {
			return Reply{}, fmt.Errorf("start a process to render charts in: %w", err)
		}
	}
	timeout := cmp.Or(p.Timeout, maxTime)
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	reply, err := w.exchange(limited, request)
	if err != nil {
		w.stop()
		w = nil
	}
	switch {
	case ctx.Err() != nil:
		return Reply{}, ctx.Err()
	case err != nil && limited.Err() != nil:
		return Reply{}, fmt.Errorf("%w after %s", ErrLimit, timeout)
	case err != nil:
		return Reply{}, fmt.Errorf("%w at %d MiB of memory", ErrLimit, maxMemory>>20)
	case reply.Failure != "":
		return Reply{}, errors.New(reply.Failure)
	}
	return reply, nil
}

type worker struct {
	process *exec.Cmd
	encoder *gob.Encoder
	decoder *gob.Decoder
}

func start() (*worker, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	process := exec.CommandContext(context.Background(), self)
	process.Env = []string{workerVariable + "=1"}
	in, inErr := process.StdinPipe()
	out, outErr := process.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := process.Start(); err != nil {
		return nil, err
	}
	return &worker{process: process, encoder: gob.NewEncoder(in), decoder: gob.NewDecoder(bufio.NewReader(out))}, nil
}

// exchange returns an error if the worker died or ctx ended. It can't be used again then.
func (w *worker) exchange(ctx context.Context, request Request) (Reply, error) {
	spare := context.AfterFunc(ctx, func() { _ = w.process.Process.Kill() })
	var reply Reply
	err := w.encoder.Encode(request)
	if err == nil {
		err = w.decoder.Decode(&reply)
	}
	if !spare() {
		return Reply{}, ctx.Err()
	}
	return reply, err
}

func (w *worker) stop() {
	if w != nil {
		// Both report only that the worker is dead.
		_ = w.process.Process.Kill()
		_ = w.process.Wait()
	}
}
