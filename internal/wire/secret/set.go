package secret

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"hash/maphash"
	"regexp"
	"strings"
	"sync"
)

// set holds each secret as its windows: every run of windowSize characters of each of its encodings.
// A text is searched in one pass however many secrets there are, and a part of a secret is found like the whole.
type set struct {
	mu sync.RWMutex
	// Each origin has a current and a previous index. A full one evicts the previous one.
	indexes [origins][2]*index
}

// origin keeps the kinds of secret apart, so that no flood from a peer evicts a credential.
type origin int

const (
	own     origin = iota // given by the user, and searched for however short or ordinary it is
	sent                  // in the head of a request
	seen                  // in the head of a response, or under an unambiguous name
	guessed               // under an ambiguous name, which is too weak a reason to break a proof
	origins
)

const (
	windowSize     = 12
	maxWindows     = 1 << 19 // in an index, which is then some 20 MiB
	maxSecretBytes = 64 << 10
	filterBits     = 22
)

type index struct {
	values  map[uint64]bool // by hash; true if its windows are here too
	windows map[uint64]trait
	short   []int // the lengths of the secrets that are shorter than a window
	filter  [1 << filterBits / 64]uint64
}

// trait says what finding a window means.
type trait uint8

const (
	inside    trait = 1 << iota // it is in a secret, but may be in other texts too
	unique                      // no other text has it
	first                       // a secret begins with it
	last                        // a secret ends with it
	wholeWord                   // it is a short secret, unless it is part of a longer word
)

var seed = maphash.MakeSeed()

// add learns a value that was found under a name of class c.
func (s *set) add(from origin, value string, c class) {
	if from == seen && c == ambiguous {
		from = guessed
	}
	certain := c == password
	value = strings.TrimSpace(value[:min(len(value), maxSecretBytes)])
	hash := maphash.String(seed, value)
	s.mu.RLock()
	current := s.indexes[from][0]
	present := current != nil && current.values[hash]
	s.mu.RUnlock()
	if present || value == "" || c < ambiguous || strings.Contains(value, Mask) || strings.Contains(value, Placeholder) {
		return
	}
	searchable := from == own && certain || isSearchable(value, certain) && (from != guessed || looksRandom(value))
	if !searchable && (!certain || from != sent) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	x := s.indexes[from][0]
	if x == nil || len(x.windows)+len(x.values) >= maxWindows {
		s.indexes[from][1] = x
		x = &index{values: map[uint64]bool{}, windows: map[uint64]trait{}}
		s.indexes[from][0] = x
	}
	if x.values[hash] = searchable; searchable {
		x.addEncodings(value)
		if strings.Contains(value, `\`) { // among nested escapes, its own backslashes cannot be told from theirs
			x.addEncodings(strings.ReplaceAll(value, `\`, ""))
		}
	}
}

// isCredential reports whether a value is exactly one that was sent, even one too short to search for.
func (s *set) isCredential(value string) bool {
	hash := maphash.String(seed, value)
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, x := range append(s.indexes[own][:], s.indexes[sent][:]...) {
		if x != nil {
			if _, ok := x.values[hash]; ok {
				return true
			}
		}
	}
	return false
}

// publicPart matches what a secret may share with harmless text: a DID, a URL, the header and claims of a JWT.
var publicPart = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`did:[a-z0-9]+:[\w.:%#-]+|(?:http|ws)s?://[\w.:/-]+|eyJ[\w-]+\.[\w-]+\.`)
})

func (x *index) addEncodings(value string) {
	plain := unescape(value)
	shared := publicPart().FindAllIndex(plain, -1)
	partlyPublic, hasWords := shared != nil, bytes.ContainsAny(plain, "-_.") || strings.Contains(value, " ")
	x.addWindows(plain, func(at int) bool {
		for len(shared) > 0 && shared[0][1] <= at {
			shared = shared[1:]
		}
		if len(shared) > 0 && shared[0][0] < at+windowSize {
			return false
		}
		return !hasWords || len(bytes.Trim(plain[at:at+windowSize], lowercase+"-_.")) > 0
	})

	const minEncoded, maxHex = 6, 128
	if len(value) < minEncoded {
		return
	}
	isUnique := func(int) bool { return !partlyPublic }
	if len(value) <= maxHex {
		x.addWindows(hex.AppendEncode(nil, []byte(value)), func(int) bool { return false })
	}
	for shift := range 3 {
		// The characters at either end also depend on the bytes around the value.
		encoded := base64.RawStdEncoding.EncodeToString([]byte("\x00\x00"[:shift] + value))
		encoded = encoded[(shift*8+5)/6 : (shift+len(value))*8/6]
		x.addWindows(unescape(encoded), isUnique)
		if strings.ContainsAny(encoded, "+/") {
			x.addWindows([]byte(toBase64URL.Replace(encoded)), isUnique)
		}
	}
}

var toBase64URL = strings.NewReplacer("+", "-", "/", "_")

func (x *index) addWindows(text []byte, isUnique func(at int) bool) {
	const minInWord = 8
	put := func(window []byte, t trait) {
		key := keyOf(window)
		x.windows[key] |= t
		x.filter[key>>(64-filterBits)/64] |= 1 << (key >> (64 - filterBits) % 64)
	}
	if size := len(text); size > 0 && size < windowSize {
		if size < minInWord || len(bytes.Trim(text, lowercase)) == 0 {
			put(text, wholeWord)
		} else {
			put(text, unique)
		}
		x.short = appendNew(x.short, size)
	}
	for at := 0; at+windowSize <= len(text); at++ {
		t := inside
		if isUnique(at) {
			t |= unique
		}
		if at == 0 {
			t |= first
		}
		if at+windowSize == len(text) {
			t |= last
		}
		put(text[at:at+windowSize], t)
	}
}

func (x *index) lookUp(key uint64) trait {
	if x.filter[key>>(64-filterBits)/64]&(1<<(key>>(64-filterBits)%64)) == 0 {
		return 0
	}
	return x.windows[key]
}

// keyOf hashes a window, or a shorter secret.
func keyOf(window []byte) uint64 {
	size := len(window)
	if size < 4 {
		return maphash.Bytes(seed, window)
	}
	head, middle := binary.LittleEndian.Uint32(window), binary.LittleEndian.Uint32(window[(size-4)/2:])
	tail := binary.LittleEndian.Uint32(window[size-4:])
	key := (uint64(head)<<32 | uint64(middle)) * 0x9E3779B97F4A7C15
	return (key ^ key>>29 + uint64(tail)<<4 + uint64(size)) * 0xBF58476D1CE4E5B9
}
