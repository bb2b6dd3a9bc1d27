package lab

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const (
	startTimeout = 90 * time.Second
	stopTimeout  = 5 * time.Second
	// podGrace is the time that a kubelet gives a pod to stop.
	podGrace = 30 * time.Second
	logLines = 20
)

// FreePorts returns n different loopback ports that nothing listens on.
func FreePorts(t testing.TB, n int) []int {
	t.Helper()
	ports := make([]int, n)
	for i := range ports {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close() // held until the end, so that no port comes twice
		ports[i] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports
}

// A Process is a running program whose output goes to a log file.
type Process struct {
	name   string
	log    string
	cmd    *exec.Cmd
	stop   context.CancelFunc
	exited chan struct{}
}

// Start runs a program, given by its path, until the test ends.
func Start(t testing.TB, program string, args ...string) *Process {
	t.Helper()
	return start(t, stopTimeout, program, args...)
}

func start(t testing.TB, grace time.Duration, program string, args ...string) *Process {
	t.Helper()
	name := filepath.Base(program)
	log, err := os.Create(filepath.Join(t.TempDir(), name+".log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()

	ctx, stop := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = grace
	if err := cmd.Start(); err != nil {
		stop()
		t.Fatalf("start %s: %v", name, err)
	}
	p := &Process{name: name, log: log.Name(), cmd: cmd, stop: stop, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // a server that was told to stop may exit with any status
		close(p.exited)
	}()
	t.Cleanup(p.Stop)
	return p
}

// Await repeats ready until it passes. If the process exits or takes too long, the test fails with the end of its log.
func (p *Process) Await(t testing.TB, ready func(context.Context) error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), startTimeout)
	defer cancel()
	for err := ready(ctx); err != nil; err = ready(ctx) {
		select {
		case <-p.exited:
			t.Fatalf("%s exited before it was ready: %v\n%s", p.name, err, p.Tail())
		case <-ctx.Done():
			t.Fatalf("%s is not ready after %s: %v\n%s", p.name, startTimeout, err, p.Tail())
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// Stop asks the process to end, kills it if it lingers, and waits for it. A second call does nothing.
func (p *Process) Stop() {
	p.stop()
	<-p.exited
}

// Kill ends the process with no warning, and waits for it.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it fails only if the process has ended
	<-p.exited
}

// Status waits for the process to end and returns its exit status.
func (p *Process) Status() int {
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// Log returns all that the process has written.
func (p *Process) Log() string {
	text, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// Tail returns the last lines of the process's log.
func (p *Process) Tail() string {
	lines := strings.Split(strings.TrimSpace(p.Log()), "\n")
	return strings.Join(lines[max(0, len(lines)-logLines):], "\n")
}

// Eventually repeats check until it passes. If that takes too long, the test fails with the last error.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(startTimeout)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("after %s: %v", startTimeout, err)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// Answers returns a check for Await that passes when a GET of url gives 200.
func Answers(client *http.Client, url string) func(context.Context) error {
	return func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		reply, err := client.Do(request)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		if reply.StatusCode != http.StatusOK {
			return fmt.Errorf("GET %s: %s", url, reply.Status)
		}
		return nil
	}
}

// Shared makes one server serve a whole test package: the first test that asks starts it, and Main stops it.
//
//	var gitea = lab.Shared(lab.StartGitea)
//
//	func TestMain(m *testing.M) { lab.Main(m) }
func Shared[T any](start func(testing.TB) T) func(testing.TB) T {
	var (
		mu      sync.Mutex
		server  T
		started bool
	)
	return func(t testing.TB) T {
		t.Helper()
		mu.Lock()
		defer mu.Unlock()
		if !started { // a start that skips or fails is tried again, so that each test says why
			server = start(lasting{t})
			started = true
		}
		return server
	}
}

// Main runs a package's tests and then stops its shared servers, the newest first. Call it from TestMain.
func Main(m *testing.M) {
	m.Run()
	for _, cleanup := range slices.Backward(atExit.cleanups) {
		cleanup()
	}
}

var atExit struct {
	sync.Mutex
	cleanups []func()
}

// lasting is a test whose folders and cleanups outlive it, until Main ends.
type lasting struct{ testing.TB }

func (lasting) Context() context.Context { return context.Background() }

func (lasting) Cleanup(cleanup func()) {
	atExit.Lock()
	defer atExit.Unlock()
	atExit.cleanups = append(atExit.cleanups, cleanup)
}

func (t lasting) TempDir() string {
	dir, err := os.MkdirTemp("", "snug-lab-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
