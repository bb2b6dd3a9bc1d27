package source

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/snugbot/snug/manifests/workload"
	"github.com/snugbot/snug/recommender/internal/estimate"
)

// A row is one line of a usage file.
type row struct {
	// ref has the kind as the file spells it.
	ref    workload.ContainerRef
	pod    string
	time   time.Time
	killed bool
	// amounts is in the order of workload.Resources. One that is empty, negative, infinite or not a number is estimate.Unknown.
	amounts [2]workload.Amount
}

func (h *header) parse(fields []string, into *row) (err error) {
	if len(fields) < len(h.names) || !blank(fields[len(h.names):]) {
		return fmt.Errorf("the row has %d fields and the header %d", len(fields), len(h.names))
	}
	if into.time, err = h.clock.parse(h.field(fields, timeColumn)); err != nil {
		return err
	}
	into.ref.Namespace, into.ref.Kind = h.field(fields, namespaceColumn), h.field(fields, kindColumn)
	into.ref.Name, into.ref.Container = h.field(fields, workloadColumn), h.field(fields, containerColumn)
	into.pod = h.field(fields, podColumn)
	switch "" {
	case into.ref.Name:
		return errors.New("workload is empty")
	case into.ref.Container:
		return errors.New("container is empty")
	}
	for i, c := range [...]column{cpuColumn, memoryColumn} {
		if into.amounts[i], err = parseAmount(c, h.field(fields, c)); err != nil {
			return err
		}
	}
	into.killed, err = parseKilled(h.field(fields, killedColumn))
	return err
}

func blank(fields []string) bool {
	return !slices.ContainsFunc(fields, func(field string) bool { return field != "" })
}

// absent reports whether a field is one of the ways in which exports say that they have no value.
func absent(field string) bool {
	switch strings.ToLower(field) {
	case "", "-", "na", "n/a", "#n/a", "nan", "null", "none":
		return true
	}
	return false
}

func parseKilled(field string) (bool, error) {
	if field == "" || absent(field) {
		return false, nil
	}
	switch strings.ToLower(field) {
	case "true", "t", "yes", "y":
		return true, nil
	case "false", "f", "no", "n":
		return false, nil
	}
	count, err := parseNumber(field)
	if err != nil {
		return false, fmt.Errorf("oom_killed %.40q is neither true nor false", field)
	}
	return count > 0, nil
}

// oneGroup could be a fraction or thousands. Nobody uses thousands of cores, but both are possible numbers of bytes.
var oneGroup = regexp.MustCompile(`^[1-9]\d{0,2}[.,]\d{3}$`)

func parseAmount(c column, field string) (workload.Amount, error) {
	if c == memoryColumn && len(field) <= len("999,999") && oneGroup.MatchString(field) {
		return 0, fmt.Errorf("%s %q could be thousands or a fraction; write whole bytes with no separator", columnNames[c], field)
	}
	value, err := parseNumber(field)
	if c == cpuColumn {
		value *= float64(workload.Core)
	}
	switch {
	case err != nil && absent(field):
		value = math.NaN()
	case err != nil:
		return 0, fmt.Errorf("%s %.40q is not a plain number", columnNames[c], field)
	case value > float64(workload.MaxAmount) && !math.IsInf(value, 1):
		return 0, fmt.Errorf("%s %.40q is beyond any machine", columnNames[c], field)
	}
	return estimate.Measured(value), nil
}
