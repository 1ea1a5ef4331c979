package awiki

import (
	"testing"

	"github.com/anpctl/anpctl/internal/wire"
)

func FuzzPush(f *testing.F) {
	f.Add([]byte(`{"method":"direct.incoming","params":{"meta":{"sender_did":"did:web:a","message_id":"m"},"body":{"text":"hi"}}}`))
	f.Add([]byte(`{"method":"group.incoming","params":{"meta":{"sender_did":"did:web:a"},"body":{"group_did":"did:web:g","payload":{}}}}`))
	f.Add([]byte(`{"id":"m","sender_did":"did:web:a","receiver_did":"did:web:b","content_type":"text/plain","content":"hi"}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		e, err := wire.ParseEnvelope(text)
		if err != nil {
			return
		}
		row, _ := wire.Parse(text)
		messages := []message{readRow(row)}
		if push, ok := readPush(&e); ok {
			messages = append(messages, push)
		}
		for _, m := range messages {
			frame := m.standard("did:web:b", "did:web:s").Frame
			if _, err := wire.ParseEnvelope(frame); err != nil {
				t.Fatalf("%s became %s: %v", text, frame, err)
			}
		}
	})
}
