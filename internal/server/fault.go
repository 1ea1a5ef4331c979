package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/anpctl/anpctl/internal/server/profile"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// Fault is a failure to inject into a share of the requests. It has one effect.
type Fault struct {
	Rate float64 // from 0 to 1

	Drop   bool          // carry the request out, then cut the connection in place of answering
	Delay  time.Duration // carry it out, and answer this much later
	Code   int           // answer with this JSON-RPC error in place of carrying it out
	Status int           // answer a POST with this HTTP status, as a gateway would
}

// ParseFault reads "drop", "delay=2s", "error=1012" or "http=503", and after it an optional rate
// such as "@20%" or "@0.2".
func ParseFault(text string) (Fault, error) {
	effect, rate, rated := strings.Cut(text, "@")
	kind, value, _ := strings.Cut(effect, "=")
	fault, err := parseEffect(strings.TrimSpace(kind), strings.TrimSpace(value))
	fault.Rate = 1
	if err == nil && rated {
		fault.Rate, err = parseRate(strings.TrimSpace(rate))
	}
	if err != nil {
		return Fault{}, fmt.Errorf("the fault %s: %w", safetext.Quote(text), err)
	}
	return fault, nil
}

func parseEffect(kind, value string) (Fault, error) {
	number, _ := strconv.Atoi(value)
	switch kind {
	case "drop":
		if value != "" {
			return Fault{}, errors.New("drop takes no value; a rate follows @, as in drop@20%")
		}
		return Fault{Drop: true}, nil
	case "delay":
		delay, _ := time.ParseDuration(value)
		if delay <= 0 {
			return Fault{}, errors.New("delay takes a duration, as in delay=500ms")
		}
		return Fault{Delay: delay}, nil
	case "error":
		if named, ok := catalog.ErrorByName(value); ok {
			number = named.Code
		}
		if _, ok := catalog.ErrorByCode(number); !ok {
			return Fault{}, errors.New(`error takes a code or name that "anpctl explain" lists, as in error=1012`)
		}
		return Fault{Code: number}, nil
	case "http":
		if number < 400 || number > 599 {
			return Fault{}, errors.New("http takes a status from 400 to 599, as in http=503")
		}
		return Fault{Status: number}, nil
	}
	return Fault{}, errors.New("write drop, delay=DURATION, error=CODE or http=STATUS, then a rate such as @20%")
}

func parseRate(text string) (float64, error) {
	digits, percent := strings.CutSuffix(text, "%")
	rate, err := strconv.ParseFloat(digits, 64)
	if percent {
		rate /= 100
	}
	if inRange := rate >= 0 && rate <= 1; err != nil || !inRange {
		return 0, errors.New("a rate runs from 0% to 100%, or from 0 to 1")
	}
	return rate, nil
}

// String returns the effect as [ParseFault] reads it.
func (f Fault) String() string {
	switch {
	case f.Drop:
		return "drop"
	case f.Delay > 0:
		return "delay=" + f.Delay.String()
	case f.Code != 0:
		return "error=" + strconv.Itoa(f.Code)
	}
	return "http=" + strconv.Itoa(f.Status)
}

type faults struct {
	list   []Fault
	mu     sync.Mutex
	random *rand.Rand
}

func newFaults(list []Fault, seed uint64) *faults {
	return &faults{list: list, random: rand.New(rand.NewPCG(cmp.Or(seed, rand.Uint64()), 0))}
}

// draw decides each fault independently, and returns the sum of those that hit, with their names.
func (f *faults) draw(overSocket bool) (sum Fault, names []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, fault := range f.list {
		if f.random.Float64() < fault.Rate && (fault.Status == 0 || !overSocket) {
			sum.Drop, sum.Delay = sum.Drop || fault.Drop, sum.Delay+fault.Delay
			sum.Code, sum.Status = cmp.Or(sum.Code, fault.Code), cmp.Or(sum.Status, fault.Status)
			names = append(names, fault.String())
		}
	}
	return sum, names
}

// answer is judge with the faults that the user asked for.
func (s *Server) answer(ctx context.Context, caller string, message []byte, overSocket bool) (r *reply) {
	fault, names := s.faults.draw(overSocket)
	switch {
	case fault.Status != 0:
		r = refuseUnread(message, injected(profile.CodeUnavailable, http.StatusText(fault.Status)))
		r.status, r.refusal = fault.Status, nil
	case fault.Code != 0:
		known, _ := catalog.ErrorByCode(fault.Code)
		r = refuseUnread(message, injected(fault.Code, known.Meaning))
	default:
		r = s.judge(ctx, caller, message)
	}
	if fault.Delay > 0 {
		select {
		case <-time.After(fault.Delay):
		case <-ctx.Done():
		case <-s.stopping.Done():
		}
	}
	r.fault, r.dropped = strings.Join(names, " "), fault.Drop
	return r
}

func injected(code int, meaning string) *profile.Refusal {
	return profile.Refuse(code, "fault", "", "", "", "injected by --fault: %s", meaning)
}
