package cmd

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/anpctl/anpctl/internal/wire"
)

// sizeFlag is a number of bytes, which may have a unit.
type sizeFlag int64

func (f *sizeFlag) String() string { return strings.ReplaceAll(wire.Size(int64(*f)), " ", "") }
func (f *sizeFlag) Type() string   { return "size" }

func (f *sizeFlag) Set(text string) error {
	text = strings.ToLower(strings.TrimSpace(text))
	digits := strings.TrimRight(text, "kmgtib ")
	unit, known := map[string]float64{
		"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
		"k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40,
		"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
	}[strings.TrimSpace(text[len(digits):])]
	number, err := strconv.ParseFloat(digits, 64)
	if size := number * unit; err == nil && known && size >= 1 && size < math.MaxInt64/2 {
		*f = sizeFlag(size)
		return nil
	}
	return errors.New("give a size such as 500KiB, 20MB or 2GiB")
}

// mebibytesFlag is a size whose unit, if it has none, is MiB.
type mebibytesFlag struct{ sizeFlag }

func (f *mebibytesFlag) Set(text string) error {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "MiB"
	}
	return f.sizeFlag.Set(text)
}
