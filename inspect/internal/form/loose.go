package form

import (
	"encoding/asn1"
	"encoding/base64"
	"encoding/hex"
	"math/big"
	"strings"

	"github.com/anpctl/anpctl/inspect/report"
)

// This file reads bytes that a signer wrote in the wrong form. It serves diagnosis only: whoever
// calls it has already failed the proof.

// signatureSize is the same for Ed25519 and for ECDSA on both curves.
const signatureSize = 64

// Encodings whose cause depends on where they are found.
const (
	hexEncoding   report.Cause = "hex"
	unpaddedOrURL report.Cause = "unpadded"
)

type looseField struct {
	label    string
	colons   bool
	bytes    []byte       // nil if no encoding fits
	encoding report.Cause // "" for padded, standard base64
}

func readLoosely(field string, size int) (loose looseField) {
	const maxField, maxLabel = 8 << 10, 32
	if len(field) > maxField {
		return loose
	}
	value := strings.TrimSpace(field)
	if end := strings.IndexAny(value, "=:"); end > 0 && end <= maxLabel {
		loose.label, value = value[:end], strings.TrimPrefix(value[end:], "=")
	}
	loose.colons = len(value) > 1 && value[0] == ':' && value[len(value)-1] == ':'
	loose.bytes, loose.encoding = decodeLoosely(strings.Trim(value, ":"), size)
	return loose
}

func decodeLoosely(text string, size int) ([]byte, report.Cause) {
	if raw, err := hex.DecodeString(text); err == nil && len(raw) >= size {
		return raw, hexEncoding
	}
	if strings.ContainsAny(text, "\r\n") {
		return nil, "" // the decoders below would skip them
	}
	if raw, err := base64.StdEncoding.DecodeString(text); err == nil {
		if inner, err := hex.DecodeString(string(raw)); err == nil && len(inner) == size {
			return inner, hexEncoding
		}
		return raw, ""
	}
	if raw, err := base64.RawStdEncoding.DecodeString(text); err == nil {
		return raw, unpaddedOrURL
	}
	if raw, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(text, "=")); err == nil &&
		strings.ContainsAny(text, "-_") {
		return raw, "base64url"
	}
	return nil, ""
}

// reshapeSignature takes the 64 bytes out of the longer forms that signing libraries return.
func reshapeSignature(raw []byte) ([]byte, report.Cause) {
	const half = signatureSize / 2
	var der struct{ R, S *big.Int }
	rest, err := asn1.Unmarshal(raw, &der)
	switch {
	case err == nil && len(rest) == 0 && der.R.BitLen() <= 8*half && der.S.BitLen() <= 8*half:
		return append(der.R.FillBytes(make([]byte, half)), der.S.FillBytes(make([]byte, half))...), "signature-der"
	case len(raw) == signatureSize+1 && isRecoveryID(raw[signatureSize]):
		return raw[:signatureSize], "signature-recovery-byte"
	case len(raw) == signatureSize+1 && isRecoveryID(raw[0]):
		return raw[1:], "signature-recovery-byte"
	case len(raw) > signatureSize && strings.Contains(string(raw[signatureSize:]), "@method"):
		return raw[:signatureSize], "signature-with-message"
	}
	return nil, ""
}

func isRecoveryID(b byte) bool { return b <= 3 || 27 <= b && b <= 34 }
