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

// A Record is what the bot keeps from one run to the next, and across restarts.
type Record struct {
	// Requested is the number of the latest request for a run, and Answered that of the latest which a run has met.
	Requested, Answered int
	// Started is when the last run began, and Succeeded when the last good one ended. Each is zero before the first.
	Started, Succeeded time.Time
}

// parseRecord takes what it can't read for absent: at worst that costs one more run.
func parseRecord(stored *corev1.ConfigMap) Record {
	var r Record
	r.Requested, _ = strconv.Atoi(stored.Data[requestedKey])
	r.Answered, _ = strconv.Atoi(stored.Data[answeredKey])
	r.Started, _ = time.Parse(time.RFC3339, stored.Data[startedKey])
	r.Succeeded, _ = time.Parse(time.RFC3339, stored.Data[succeededKey])
	return r
}

// Start notes that a run begins, and returns the number of the latest request, which the run will meet.
func (h Home) Start(ctx context.Context, now time.Time) (int, error) {
	stored, err := h.update(ctx, func(stored *corev1.ConfigMap) { stored.Data[startedKey] = now.UTC().Format(time.RFC3339) })
	if err != nil {
		return 0, err
	}
	return parseRecord(stored).Requested, nil
}

// Finish answers the requests up to a number with the first of the answers that fits into a ConfigMap.
// Succeeded is zero for a run that failed.
func (h Home) Finish(ctx context.Context, request int, succeeded time.Time, answers ...[]byte) error {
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
		if request > parseRecord(stored).Answered {
			stored.Data[answeredKey], stored.BinaryData = strconv.Itoa(request), map[string][]byte{answerKey: packed.Bytes()}
		}
	})
	return err
}

// AwaitRequest returns once there is a request above a number that no run has met.
func (h Home) AwaitRequest(ctx context.Context, above int) (int, error) {
	stored, err := h.await(ctx, recordName, func(stored *corev1.ConfigMap) bool {
		if stored == nil {
			_, _ = h.create(ctx) // if this fails, the next run does it
			return false
		}
		r := parseRecord(stored)
		return r.Requested > max(r.Answered, above)
	})
	if err != nil {
		return 0, err
	}
	return parseRecord(stored).Requested, nil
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
	var request int
	if _, err := h.update(ctx, func(stored *corev1.ConfigMap) {
		r := parseRecord(stored)
		// The time keeps the numbers rising after the record was deleted.
		request = max(r.Requested+1, r.Answered+1, int(time.Now().Unix()))
		stored.Data[requestedKey] = strconv.Itoa(request)
	}); err != nil {
		return nil, err
	}
	stored, err := h.await(ctx, recordName, func(stored *corev1.ConfigMap) bool { return stored != nil && parseRecord(stored).Answered >= request })
	if err != nil {
		return nil, fmt.Errorf("the bot in the namespace %s has not answered, and the request stands; check that it runs, or allow a longer --timeout: %w", h.namespace, err)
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
