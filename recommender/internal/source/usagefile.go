package source

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/snugbot/snug/recommender/internal/estimate"
)

// UsageFile estimates from usage history in CSV, plain or gzipped.
func UsageFile(ctx context.Context, name string, file io.Reader, scope Scope) (Result, error) {
	window := &scope.Window
	chosen := !window.Since.IsZero()
	if !chosen && !window.Until.IsZero() {
		window.Since = window.Until.Add(-estimate.Window)
	}
	rows := newTally(scope)
	var err error
	if window.Since.IsZero() {
		rows, err = scanToEnd(ctx, file, scope)
	} else {
		err = scan(ctx, file, rows)
	}
	if err != nil {
		return Result{}, fmt.Errorf("%s: %w", name, err)
	}
	if window.Until.IsZero() && !rows.last.IsZero() && window.Since.After(rows.last) {
		return Result{}, fmt.Errorf("%s: --since (%s) is after the last row (%s); an age counts back from now, so give a time or a date",
			name, stamp(window.Since), stamp(rows.last))
	}
	return rows.result(name, chosen), nil
}

// scanToEnd gathers the default window, which hangs on the newest row. Only a file that is longer than the window is
// read a second time, so a pipe is copied to a temporary file as it passes.
func scanToEnd(ctx context.Context, file io.Reader, scope Scope) (*tally, error) {
	again, start, ok := rewindable(file)
	if !ok {
		spool, err := os.CreateTemp("", "snug-usage-")
		if err != nil {
			return nil, fmt.Errorf("keep a copy of the input, which --since or --until makes needless: %w", err)
		}
		defer os.Remove(spool.Name())
		defer spool.Close()
		file, again = io.TeeReader(file, spool), spool
	}
	rows := newTally(scope)
	if err := scan(ctx, file, rows); err != nil || !rows.overlong {
		return rows, err
	}
	if _, err := again.Seek(start, io.SeekStart); err != nil {
		return nil, err
	}
	until := rows.last.Add(time.Nanosecond)
	scope.Window = Window{Since: until.Add(-estimate.Window), Until: until}
	rows = newTally(scope)
	return rows, scan(ctx, again, rows)
}

// rewindable returns the file and its position, if it can return there. A pipe has a Seek method that fails.
func rewindable(file io.Reader) (io.ReadSeeker, int64, bool) {
	seeker, ok := file.(io.ReadSeeker)
	if !ok {
		return nil, 0, false
	}
	start, err := seeker.Seek(0, io.SeekCurrent)
	return seeker, start, err == nil
}

func scan(ctx context.Context, file io.Reader, rows *tally) error {
	plain, err := decompress(file)
	if err != nil {
		return err
	}
	lines := newRecords(text(plain))
	if err := scanRecords(ctx, lines, rows); err != nil {
		return fmt.Errorf("line %d: %w", lines.line, err)
	}
	return nil
}

func scanRecords(ctx context.Context, lines *records, rows *tally) error {
	columns, err := readHeader(lines)
	if err != nil {
		return err
	}
	var current row
	for ctx.Err() == nil {
		fields, err := lines.read()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, io.ErrUnexpectedEOF):
			return fmt.Errorf("the file is cut short: %w", err)
		case err != nil:
			return err
		}
		if err := columns.parse(fields, &current); err == nil {
			rows.add(&current)
		} else if !blank(fields) && !columns.repeats(fields) {
			return err
		}
	}
	return ctx.Err()
}

func decompress(file io.Reader) (io.Reader, error) {
	buffered := bufio.NewReaderSize(file, 64<<10)
	magic, err := buffered.Peek(2)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if string(magic) != "\x1f\x8b" {
		return buffered, nil
	}
	return gzip.NewReader(buffered)
}
