package helm

import (
	"bufio"
	"encoding/gob"
	"io"
	"log"
	"os"
	"runtime/debug"
	"time"
)

// The limits of one render, far above what the largest public charts need.
const (
	maxTime   = time.Minute
	maxMemory = 1 << 30
	maxOutput = 64 << 20
)

// workerVariable is all of a worker's environment, so a template finds no secret there.
const workerVariable = "SNUG_RENDER_WORKER"

// A worker takes over before main, so that any program which links this package can be one: tests too.
func init() {
	if os.Getenv(workerVariable) == "" {
		return
	}
	log.SetOutput(io.Discard)
	debug.SetGCPercent(400)
	debug.SetMemoryLimit(maxMemory / 4)
	debug.SetMaxStack(maxMemory / 8)
	limitMemory(maxMemory)
	serve(os.Stdin, os.Stdout)
	os.Exit(0) //nolint:forbidigo // this is the worker's main
}

// serve answers requests until its input ends, also in the middle of a render, as when its parent is killed.
func serve(in io.Reader, out io.Writer) {
	requests := make(chan Request)
	go func() {
		encoder := gob.NewEncoder(out)
		for request := range requests {
			reply, err := template(request)
			if err != nil {
				reply = Reply{Failure: err.Error()}
			}
			// If the parent is gone, the input ends too.
			_ = encoder.Encode(reply)
		}
	}()
	for decoder := gob.NewDecoder(bufio.NewReader(in)); ; {
		var request Request
		if decoder.Decode(&request) != nil {
			return
		}
		requests <- request
	}
}
