package report

import (
	"encoding/csv"
	"io"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/snugbot/snug/bot"
	"github.com/snugbot/snug/manifests/workload"
)

type recommendations struct {
	Version         int              `json:"version"`
	Recommendations []recommendation `json:"recommendations"`
	Skips           []workload.Skip  `json:"skips"`
}

type recommendation struct {
	workload.ContainerRef
	Target         workload.Amounts `json:"target"`
	UncappedTarget workload.Amounts `json:"uncappedTarget"`
	LowerBound     workload.Amounts `json:"lowerBound"`
	UpperBound     workload.Amounts `json:"upperBound"`
	Peak           workload.Amounts `json:"peak,omitempty"`
}

func newRecommendation(advice bot.Advice) recommendation {
	entry := recommendation{
		ContainerRef: advice.ContainerRef, Target: workload.Amounts{}, UncappedTarget: workload.Amounts{},
		LowerBound: workload.Amounts{}, UpperBound: workload.Amounts{}, Peak: workload.Amounts{},
	}
	for r, capped := range advice.Capped {
		entry.Target[r], entry.LowerBound[r], entry.UpperBound[r] = capped.Target, capped.Lower, capped.Upper
		entry.UncappedTarget[r] = r.RoundUp(advice.Estimates[r].Target)
		if advice.History != nil {
			entry.Peak[r] = r.RoundUp(advice.History.Peak[r])
		}
	}
	return entry
}

// Recommendations prints a report as a table, json, yaml or csv.
func Recommendations(out io.Writer, format string, found bot.Report) error {
	document := recommendations{Version: formatVersion, Recommendations: []recommendation{}, Skips: listed(found.Skips)}
	for _, advice := range found.Advice {
		document.Recommendations = append(document.Recommendations, newRecommendation(advice))
	}
	switch format {
	case "json":
		return writeJSON(out, document)
	case "yaml":
		data, err := yaml.Marshal(document)
		if err == nil {
			_, err = out.Write(data)
		}
		return err
	case "csv":
		return document.csv(out)
	default:
		return document.table(out)
	}
}

func (d recommendations) table(out io.Writer) error {
	p := newPage(out)
	rows := [][]string{{"NAMESPACE", "WORKLOAD", "CONTAINER", "CPU", "RANGE", "PEAK", "MEMORY", "RANGE", "PEAK"}}
	for _, entry := range d.Recommendations {
		row := []string{entry.Namespace, workload.Ref{Kind: entry.Kind, Name: entry.Name}.String(), entry.Container}
		for _, r := range workload.Resources {
			span := "-"
			if _, sized := entry.Target[r]; sized {
				span = quantity(entry.LowerBound, r, "") + "–" + quantity(entry.UpperBound, r, "")
			}
			row = append(row, quantity(entry.Target, r, "-"), span, quantity(entry.Peak, r, "-"))
		}
		rows = append(rows, row)
	}
	if len(rows) > 1 {
		p.table(rows)
	} else {
		p.line("No container has a recommendation.")
	}
	p.skips("", d.Skips)
	return p.flush()
}

// csv has a row for each recommendation, then one for each skip.
func (d recommendations) csv(out io.Writer) error {
	header := []string{"namespace", "kind", "name", "container"}
	for _, r := range workload.Resources {
		for _, column := range []string{"target", "uncapped_target", "lower_bound", "upper_bound", "peak"} {
			header = append(header, string(r)+"_"+column)
		}
	}
	rows := [][]string{append(header, "skip_resource", "skip_reason", "skip_message")}
	add := func(entry recommendation, skip workload.Skip) {
		row := []string{inert(entry.Namespace), inert(entry.Kind), inert(entry.Name), inert(entry.Container)}
		for _, r := range workload.Resources {
			for _, amounts := range []workload.Amounts{entry.Target, entry.UncappedTarget, entry.LowerBound, entry.UpperBound, entry.Peak} {
				row = append(row, quantity(amounts, r, ""))
			}
		}
		rows = append(rows, append(row, string(skip.Resource), string(skip.Reason), inert(skip.Message)))
	}
	for _, entry := range d.Recommendations {
		add(entry, workload.Skip{})
	}
	for _, skip := range d.Skips {
		add(recommendation{ContainerRef: skip.ContainerRef}, skip)
	}
	return csv.NewWriter(out).WriteAll(rows)
}

// inert keeps a spreadsheet from running a cell as a formula.
func inert(cell string) string {
	if strings.IndexAny(cell, "=+-@\t\r") == 0 {
		return "'" + cell
	}
	return cell
}

func quantity(amounts workload.Amounts, r workload.Resource, absent string) string {
	if amount, ok := amounts[r]; ok {
		return r.Format(amount)
	}
	return absent
}
