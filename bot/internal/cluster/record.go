package cluster

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// recordName is the ConfigMap in the home namespace where people number their requests and the bot answers them.
const recordName = "snug-bot"

// The keys of the record. People write only the first.
const (
	requestedKey   = "requested"
	answeredKey    = "answered"
	startedKey     = "lastStart"
	succeededKey   = "lastSuccess"
	versionKey     = "version"
	answerKey      = "answer.json.gz"
	recordVersion  = "1"
	maxAnswerBytes = 900 << 10
)

// A Request asks for a run. Its number counts only in one record, since a deleted record takes the count with it.
type Request struct {
	record types.UID
	number int
}

// After reports whether a run that met an earlier Request has not met this one.
func (r Request) After(earlier Request) bool {
	return r.record != earlier.record || r.number > earlier.number
}

// A Record is what the bot keeps from one run to the next, and across restarts.
type Record struct {
	// requested is the latest request for a run, and answered the latest which a run has met.
	requested, answered Request
	// Started is when the last run began, and Succeeded when the last good one ended. Each is zero before the first.
	Started, Succeeded time.Time
}

// parseRecord takes what it can't read for absent: at worst that costs one more run.
func parseRecord(stored *corev1.ConfigMap) Record {
	r := Record{requested: Request{record: stored.UID}, answered: Request{record: stored.UID}}
	r.requested.number, _ = strconv.Atoi(stored.Data[requestedKey])
	r.answered.number, _ = strconv.Atoi(stored.Data[answeredKey])
	r.Started, _ = time.Parse(time.RFC3339, stored.Data[startedKey])
	r.Succeeded, _ = time.Parse(time.RFC3339, stored.Data[succeededKey])
	return r
}

// Start notes that a run begins, and returns the latest request, which the run will meet.
func (h Home) Start(ctx context.Context, now time.Time) (Request, error) {
	stored, err := h.update(ctx, func(stored *corev1.ConfigMap) { stored.Data[startedKey] = now.UTC().Format(time.RFC3339) })
	if err != nil {
		return Request{}, err
	}
	return parseRecord(stored).requested, nil
}

// Finish answers the requests up to one with the first of the answers that fits into a ConfigMap.
// Succeeded is zero for a run that failed.
func (h Home) Finish(ctx context.Context, request Request, succeeded time.Time, answers ...[]byte) error {
	var packed bytes.Buffer
	for _, answer := range answers {
		packed.Reset()
		writer := gzip.NewWriter(&packed)
		if _, err := writer.Write(answer); err != nil {
			return err
		}
		if err := writer.Close(); err != nil {
			return err
		}
		if packed.Len() <= maxAnswerBytes {
			break
		}
	}
	_, err := h.update(ctx, func(stored *corev1.ConfigMap) {
		if !succeeded.IsZero() {
			stored.Data[succeededKey] = succeeded.UTC().Format(time.RFC3339)
		}
		if request.record == stored.UID && request.After(parseRecord(stored).answered) {
			stored.Data[answeredKey], stored.BinaryData = strconv.Itoa(request.number), map[string][]byte{answerKey: packed.Bytes()}
		}
	})
	return err
}

// AwaitRequest returns once there is a request after the last that no run has met.
func (h Home) AwaitRequest(ctx context.Context, last Request) (Request, error) {
	stored, err := h.await(ctx, recordName, func(stored *corev1.ConfigMap) bool {
		if stored == nil {
			_, _ = h.create(ctx) // if this fails, the next run does it
			return false
		}
		r := parseRecord(stored)
		return r.requested.After(r.answered) && r.requested.After(last)
	})
	if err != nil {
		return Request{}, err
	}
	return parseRecord(stored).requested, nil
}

// Ask requests a run, and returns the answer of one that began afterwards. It waits for a bot to appear.
func (h Home) Ask(ctx context.Context) ([]byte, error) {
	// A watch would retry a refusal until the time is up.
	if _, err := h.maps.Get(ctx, recordName, metav1.GetOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return nil, h.failed(err)
	}
	if _, err := h.await(ctx, recordName, func(stored *corev1.ConfigMap) bool { return stored != nil }); err != nil {
		return nil, fmt.Errorf("no bot has run in the namespace %s; name the bot's with --home: %w", h.namespace, err)
	}
	stored, err := h.awaitAnswer(ctx)
	if err != nil {
		return nil, err
	}
	if version := stored.Data[versionKey]; version != recordVersion {
		return nil, fmt.Errorf("the bot has run, but answered in version %q of the format; use the bot's version of snug", version)
	}
	reader, err := gzip.NewReader(bytes.NewReader(stored.BinaryData[answerKey]))
	if err != nil {
		return nil, h.failed(err)
	}
	return io.ReadAll(reader)
}

// awaitAnswer makes a request, and makes it again if the record is replaced before the answer is there.
func (h Home) awaitAnswer(ctx context.Context) (*corev1.ConfigMap, error) {
	for {
		stored, err := h.update(ctx, func(stored *corev1.ConfigMap) {
			r := parseRecord(stored)
			// The time keeps the numbers rising after someone has emptied the record.
			stored.Data[requestedKey] = strconv.Itoa(max(r.requested.number+1, r.answered.number+1, int(time.Now().UnixMilli())))
		})
		if err != nil {
			return nil, err
		}
		request := parseRecord(stored).requested
		stored, err = h.await(ctx, recordName, func(stored *corev1.ConfigMap) bool {
			return stored != nil && (stored.UID != request.record || !request.After(parseRecord(stored).answered))
		})
		if err != nil {
			return nil, fmt.Errorf("the bot in the namespace %s has not answered, and the request stands; check that it runs, or allow a longer --timeout: %w", h.namespace, err)
		} else if stored.UID == request.record {
			return stored, nil
		}
	}
}
