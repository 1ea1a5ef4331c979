package store

import (
	"context"
	"reflect"
)

// Mailboxes are those of all the DIDs that one recipient has had, oldest first.
type Mailboxes []*Mailbox

// Mailboxes returns the mailboxes of some DIDs.
func (s *Store) Mailboxes(dids ...string) (all Mailboxes) {
	for _, did := range dids {
		all = append(all, s.Mailbox(did))
	}
	return all
}

// Claim is [Mailbox.Claim] on the first mailbox that has messages, which it returns too.
func (all Mailboxes) Claim(ctx context.Context, limit int) (*Mailbox, []Message, error) {
	for ctx.Err() == nil {
		waits := []reflect.SelectCase{{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(ctx.Done())}}
		for _, m := range all {
			messages, changed, err := m.tryClaim(limit)
			if len(messages) > 0 {
				return m, messages, nil // an error comes again with the next claim
			} else if err != nil {
				return nil, nil, err
			}
			waits = append(waits, reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(changed)})
		}
		reflect.Select(waits)
	}
	return nil, nil, ctx.Err()
}
