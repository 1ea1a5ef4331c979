package conformance

import (
	"encoding/xml"
	"fmt"
	"strings"

	"github.com/anpctl/anpctl/internal/text/safetext"
)

type junitCounts struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Skipped  int    `xml:"skipped,attr"`
}

type junitCase struct {
	Name    string     `xml:"name,attr"`
	Class   string     `xml:"classname,attr"`
	Time    string     `xml:"time,attr"`
	Failure *junitNote `xml:"failure"`
	Error   *junitNote `xml:"error"`
	Skipped *junitNote `xml:"skipped"`
	Output  string     `xml:"system-out,omitempty"`
}

type junitNote struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// JUnit returns the results as JUnit XML. Like the exit code, it counts only a broken MUST as a
// failure; a broken SHOULD is a test case with output. If the run did not finish, stopped says
// why, and becomes a test case with an error.
func JUnit(endpoint string, results []Result, stopped error) ([]byte, error) {
	tally := Count(results)
	counts := junitCounts{
		Name:  strings.TrimSpace("anpctl check " + safetext.Escape(endpoint)),
		Tests: len(results), Failures: tally.Failed, Skipped: tally.Skipped,
	}
	var report struct {
		XMLName xml.Name `xml:"testsuites"`
		junitCounts
		Suite struct {
			junitCounts
			Cases []junitCase `xml:"testcase"`
		} `xml:"testsuite"`
	}
	if stopped != nil {
		counts.Tests, counts.Errors = counts.Tests+1, 1
		note := &junitNote{Message: safetext.Escape(stopped.Error())}
		report.Suite.Cases = []junitCase{{Name: "run", Class: "check", Time: "0.000", Error: note}}
	}
	report.junitCounts, report.Suite.junitCounts = counts, counts
	for _, r := range results {
		c := junitCase{Name: r.ID, Class: string(r.Transport), Time: fmt.Sprintf("%.3f", r.Seconds)}
		switch reason := safetext.Escape(r.Reason); {
		case r.Breaks():
			c.Failure = &junitNote{reason, r.explain()}
		case r.Status == Fail:
			c.Output = r.explain()
		case r.Status == Skip:
			c.Skipped = &junitNote{Message: reason}
		}
		report.Suite.Cases = append(report.Suite.Cases, c)
	}
	text, err := xml.MarshalIndent(report, "", "  ")
	return fmt.Appendf(nil, "%s%s\n", xml.Header, text), err
}

func (r *Result) explain() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s (%s, %s), but %s\n", r.Title, r.Level, r.Spec, safetext.Escape(r.Reason))
	for _, line := range r.Evidence() {
		fmt.Fprintf(&text, "%s: %s\n", line.Label, line.Text)
	}
	return text.String()
}
