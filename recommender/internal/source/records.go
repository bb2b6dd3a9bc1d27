package source

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
)

// longestLine is far beyond any row of usage.
const longestLine = 256 << 10

// records reads CSV. It splits a line without quotes itself, which is twice as fast as encoding/csv and is nearly
// every line of an export, and leaves the others to encoding/csv, on the same buffer.
type records struct {
	// file is limited only while a quoted record is read.
	file      *io.LimitedReader
	input     *bufio.Reader
	quoted    *csv.Reader
	separator byte
	fields    []string
	// plain holds whole lines without quotes that have left the input and are not yet read.
	plain string
	// line is the number of the line on which the last record began, and next that of the line after it.
	line, next int
}

func newRecords(file io.Reader) *records {
	limited := &io.LimitedReader{R: file, N: math.MaxInt64}
	input := bufio.NewReaderSize(limited, longestLine)
	quoted := csv.NewReader(input)
	quoted.FieldsPerRecord, quoted.ReuseRecord = -1, true
	return &records{file: limited, input: input, quoted: quoted, next: 1}
}

func (r *records) splitAt(separator byte) {
	r.separator, r.quoted.Comma, r.quoted.TrimLeadingSpace = separator, rune(separator), separator != '\t'
}

// peek returns the next line with its end, and leaves it unread.
func (r *records) peek() ([]byte, error) {
	r.line = r.next
	for want := r.input.Buffered(); ; want = max(r.input.Buffered(), want+1) {
		buffered, err := r.input.Peek(want)
		if end := bytes.IndexByte(buffered, '\n'); end >= 0 {
			return buffered[:end+1], nil
		}
		switch {
		case errors.Is(err, io.EOF) && len(buffered) > 0:
			return buffered, nil
		case errors.Is(err, bufio.ErrBufferFull):
			return nil, fmt.Errorf("the line is longer than %d KiB; is this CSV, with lines that end in LF or CRLF?", longestLine>>10)
		case err != nil:
			return nil, err
		}
	}
}

// skip passes over the line that peek returned.
func (r *records) skip(line []byte) {
	_, _ = r.input.Discard(len(line)) // buffered bytes can always be discarded
	r.next++
}

// read returns the fields of the next record, without the spaces around them. They last until the next call.
func (r *records) read() ([]string, error) {
	if r.plain == "" {
		line, err := r.peek()
		if err != nil {
			return nil, err
		}
		if bytes.IndexByte(line, '"') >= 0 {
			return r.readQuoted()
		}
		ahead, _ := r.input.Peek(r.input.Buffered())
		ahead, _, _ = bytes.Cut(ahead, []byte{'"'})
		r.plain = string(ahead[:max(len(line), bytes.LastIndexByte(ahead, '\n')+1)])
		_, _ = r.input.Discard(len(r.plain)) // buffered bytes can always be peeked at and discarded
	}
	r.line, r.next = r.next, r.next+1
	rest, plain, _ := strings.Cut(r.plain, "\n")
	fields := r.fields[:0]
	for end := strings.IndexByte(rest, r.separator); end >= 0; end = strings.IndexByte(rest, r.separator) {
		fields, rest = append(fields, trim(rest[:end])), rest[end+1:]
	}
	fields = append(fields, trim(rest))
	r.plain, r.fields = plain, fields
	return fields, nil
}

// trim spares most fields the call of strings.TrimSpace.
func trim(field string) string {
	if field != "" && int8(field[0]) > ' ' && int8(field[len(field)-1]) > ' ' {
		return field
	}
	return strings.TrimSpace(field)
}

func (r *records) readQuoted() ([]string, error) {
	r.file.N = 2 * longestLine
	fields, err := r.quoted.Read()
	if r.file.N == 0 {
		return nil, fmt.Errorf("a quote opens here, and doesn't close within %d KiB", longestLine>>10)
	}
	r.file.N = math.MaxInt64
	// The error's own line number counts only the lines that encoding/csv has seen.
	if parse, ok := errors.AsType[*csv.ParseError](err); ok {
		return nil, parse.Err
	}
	r.next++
	for i, field := range fields {
		r.next += strings.Count(field, "\n")
		fields[i] = strings.TrimSpace(field)
	}
	return fields, err
}
