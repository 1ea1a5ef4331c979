package spelling

import (
	"strings"
	"testing"
)

func TestClosest(t *testing.T) {
	names := []string{"id", "text", "sender_did", "message_id", "operation_id", "payload", "payload_b64u"}
	for word, want := range map[string]string{
		"senderDID": "sender_did", "sender-id": "sender_did", "txet": "text", "ID": "id", "mesage_idd": "message_id", "payload_b64": "payload_b64u",
		"to": "", "type": "", "priority": "", "": "", "文本": "", strings.Repeat("text", 100): "", strings.Repeat("Ⱥ", 32): "", strings.Repeat("\xff", 64): "",
	} {
		if got := Closest(word, names); got != want {
			t.Errorf("Closest(%q) = %q, want %q", word, got, want)
		}
	}
}
