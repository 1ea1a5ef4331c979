package server_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anpctl/anpctl/internal/server"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

func withFaults(texts ...string) func(*server.Config) {
	return func(c *server.Config) {
		c.FaultSeed = 1
		for _, text := range texts {
			c.Faults = append(c.Faults, must(server.ParseFault(text)))
		}
	}
}

func TestParseFault(t *testing.T) {
	for text, want := range map[string]server.Fault{
		"drop":                     {Rate: 1, Drop: true},
		"drop @ 20%":               {Rate: 0.2, Drop: true},
		"delay=1.5s@0.25":          {Rate: 0.25, Delay: 1500 * time.Millisecond},
		"error=-32603":             {Rate: 1, Code: -32603},
		"error=anp.rate_limited@0": {Code: 1011},
		"http=503@1":               {Rate: 1, Status: 503},
	} {
		if got, err := server.ParseFault(text); got != want || err != nil {
			t.Errorf("%q gave %#v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"": "write drop", "crash": "write drop", "drop=0.2": "drop@20%", "drop@20": "a rate", "drop@NaN": "a rate", "drop@": "a rate",
		"delay=2": "a duration", "delay=-1s": "a duration", "error=7": "a code", "error": "a code", "http=200": "a status",
	} {
		if _, err := server.ParseFault(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func FuzzParseFault(f *testing.F) {
	for _, seed := range []string{"drop@20%", "delay=2s", "error=1012@0.5", "http=429"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if fault, err := server.ParseFault(text); err == nil {
			if again, err := server.ParseFault(fmt.Sprintf("%s@%v", fault, fault.Rate)); again != fault {
				t.Errorf("%#v came back as %#v, %v", fault, again, err)
			}
		}
	})
}

func TestDroppedAnswerWasCarriedOut(t *testing.T) {
	t.Parallel()
	w := newWorld(t, withFaults("drop"))
	if a, err := w.try(w.request(http.MethodPost, w.URL, w.message("post"))); err == nil {
		t.Errorf("got %s", a.raw)
	}
	s := w.dial(nil)
	s.write(w.message("socket"))
	if frame, err := s.tryRead(); err == nil {
		t.Errorf("got %s", frame)
	}
	w.listen().expect("post", "socket")
}

func TestInjectedRefusalWasNotCarriedOut(t *testing.T) {
	t.Parallel()
	w := newWorld(t, withFaults("error=1011@40%", "http=503@40%"))
	var accepted []string
	statuses := map[int]int{}
	for i := range 50 {
		id := fmt.Sprint(i)
		request := w.message(id, func(d *catalog.Draft) { d.ID = id })
		switch a := w.post(request); {
		case a.Result != nil:
			accepted = append(accepted, id)
		case a.status == http.StatusServiceUnavailable && a.header.Get("Retry-After") != "",
			a.Error.Code == 1011 && *a.Error.Data.Retryable && string(a.ID) == `"`+id+`"`:
			statuses[a.status]++
		default:
			t.Errorf("got HTTP %d %s", a.status, a.raw)
		}
	}
	if len(statuses) != 2 || len(accepted) == 0 {
		t.Errorf("%d were accepted, and the refusals had the statuses %v", len(accepted), statuses)
	}
	w.listen().expect(accepted...)
}

func TestSeedRepeatsTheRunAndRateHolds(t *testing.T) {
	t.Parallel()
	w := newWorld(t, withFaults("error=1012@20%"))
	run := func() (hit []int) {
		for i := range 200 {
			if w.post(capabilitiesRequest()).Result == nil {
				hit = append(hit, i)
			}
		}
		return hit
	}
	first := run()
	w.Restart()
	if second := run(); !slices.Equal(first, second) || len(first) < 25 || len(first) > 55 {
		t.Errorf("the first run hit %v, and the second %v", first, second)
	}
}

func TestDelayedAnswerComesAfterTheWorkAndNotAfterClose(t *testing.T) {
	t.Parallel()
	w := newWorld(t, withFaults("delay=1h"))
	answered := make(chan *answer, 1)
	go func() {
		a, _ := w.try(w.request(http.MethodPost, w.URL, w.message("m")))
		answered <- a
	}()
	s := w.listen()
	s.expect("m")
	s.leave(1)
	if len(answered) > 0 {
		t.Error("the answer was not delayed")
	}
	w.Close()
	if a := <-answered; a == nil || a.Result == nil {
		t.Errorf("got %+v", a)
	}
}
