package sign

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"
)

const usualInput = `sig1=("@method" "@target-uri" "content-digest");created=1774785600;expires=1774785900;` +
	`nonce="n-1";keyid="did:wba:example.com:alice#key-1"`

func checkUsualInput(t rapid.TB, field string) {
	if usual, ok := parseUsualInput(field); ok {
		if general, err := parseAnyInput(field); err != nil || !reflect.DeepEqual(usual, general) {
			t.Fatalf("%s is read as %+v, and by the general parser as %+v, %v", field, usual, general, err)
		}
	}
}

func TestTheUsualInputIsReadAsAnyOther(t *testing.T) {
	if _, ok := parseUsualInput(usualInput); !ok {
		t.Fatal("the usual spelling goes to the general parser")
	}
	for at := range len(usualInput) + 1 {
		for char := range 256 {
			text := string([]byte{byte(char)})
			checkUsualInput(t, usualInput[:at]+text+usualInput[at:])
			checkUsualInput(t, usualInput[:at]+text+usualInput[min(at+1, len(usualInput)):])
		}
		for end := at; end <= len(usualInput); end++ {
			checkUsualInput(t, usualInput[:at]+usualInput[end:])
			checkUsualInput(t, usualInput[:end]+usualInput[at:])
		}
	}
}

func FuzzUsualInput(f *testing.F) {
	f.Add(usualInput)
	f.Fuzz(func(t *testing.T, field string) { checkUsualInput(t, field) })
}
