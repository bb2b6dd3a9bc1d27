package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
)

type column int

const (
	timeColumn column = iota
	namespaceColumn
	workloadColumn
	podColumn
	containerColumn
	cpuColumn
	memoryColumn
	kindColumn // this and those below are optional
	killedColumn
	columnCount
)

var columnNames = [columnCount]string{"timestamp", "namespace", "workload", "pod", "container", "cpu_cores", "memory_bytes", "kind", "oom_killed"}

const (
	separators = ",;\t|"
	// headerLines is how far down the header is looked for, and headerNames how many known names make a line one.
	headerLines, headerNames = 50, 3
)

// A header says where a file has each column, and reads its rows.
type header struct {
	// names has the file's own columns, as columnKey spells them.
	names []string
	// index is -1 for a column that the file lacks.
	index [columnCount]int
	clock clock
}

// readHeader passes over any title, and sets the separator.
func readHeader(r *records) (header, error) {
	for range headerLines {
		line, err := r.peek()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return header{}, err
		}
		for _, separator := range []byte(separators) {
			if knownNames(strings.Split(string(line), string(separator))) >= headerNames {
				if bytes.ContainsRune(bytes.TrimSpace(line), '\r') {
					return header{}, errors.New("the lines end in CR alone; save the file with LF or CRLF")
				}
				r.splitAt(separator)
				fields, err := r.read()
				if err != nil {
					return header{}, err
				}
				return newHeader(fields)
			}
		}
		r.skip(line)
	}
	r.line = 1
	return header{}, fmt.Errorf("found no header; want the columns %s", requiredColumns())
}

func newHeader(fields []string) (header, error) {
	var h header
	for _, field := range fields {
		h.names = append(h.names, columnKey(field))
	}
	var missing []string
	for c, name := range columnNames {
		index := slices.Index(h.names, columnKey(name))
		switch {
		case index < 0 && column(c) < kindColumn:
			missing = append(missing, name)
		case index >= 0 && slices.Contains(h.names[index+1:], columnKey(name)):
			return header{}, fmt.Errorf("the header has %s twice", name)
		}
		h.index[c] = index
	}
	if len(missing) > 0 {
		return header{}, fmt.Errorf("the header lacks %s; want the columns %s", strings.Join(missing, " and "), requiredColumns())
	}
	// Separators at the end of a line make no columns.
	for h.names[len(h.names)-1] == "" {
		h.names = h.names[:len(h.names)-1]
	}
	return h, nil
}

// repeats reports whether a row is the header again, as in files that were joined.
func (h *header) repeats(fields []string) bool {
	return len(fields) >= len(h.names) &&
		slices.EqualFunc(fields[:len(h.names)], h.names, func(field, name string) bool { return columnKey(field) == name })
}

func (h *header) field(fields []string, c column) string {
	if h.index[c] < 0 {
		return ""
	}
	return fields[h.index[c]]
}

func requiredColumns() string {
	return strings.Join(columnNames[:kindColumn], ",")
}

func knownNames(fields []string) int {
	count := 0
	for _, name := range columnNames {
		if slices.ContainsFunc(fields, func(field string) bool { return columnKey(field) == columnKey(name) }) {
			count++
		}
	}
	return count
}

// columnKey makes "CPU (cores)", "cpuCores" and "cpu_cores" one name.
func columnKey(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}
