package conformance

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/internal/wire/secret"
)

// The codes of P7 §12.
const (
	slotNotFound          = 6000
	commitTokenInvalid    = 6002
	grantNotFound         = 6005
	unauthorizedRequester = 6006
	digestMismatch        = 6010
	objectUnavailable     = 6012
	encryptionPolicy      = 6013
)

func attachmentProbes() []probe {
	const body = "/params/body/"
	slots, commits, tickets := (*session).needSlot, (*session).needCommit, (*session).needTicket
	return []probe{
		must("attachment.slot", "P7 §10.2", "A new slot has its ids, URLs, commit token and expiry",
			each(slots, func(s *session) verdict {
				return hasMembers(s.slot.exchange, "attachment_id slot_id upload_uri object_uri commit_token expires_at")
			})).given(refusesAny("a faulty attachment.create_slot", "attachment.mode", "service.wrong-kind")),
		must("attachment.mode", "P7 §10.2", "An encrypted object for a transport-protected message is refused",
			each(slots, func(s *session) verdict {
				x := s.send(s.slotCall(setText(body+"object_encryption_mode", "object-e2ee")))
				return preferably(encryptionPolicy).judge(x, s.slot)
			})),
		must("attachment.caller", "P7 §10.1", "A caller without credentials gets no slot",
			each(slots, func(s *session) verdict {
				anonymous := s.anonymous()
				defer anonymous.client.Close()
				x := s.sendAs(anonymous, s.slotCall())
				if x.unsent && (x.status == http.StatusUnauthorized || x.status == http.StatusForbidden) {
					return pass(x) // a refused upgrade has no place for a code
				}
				return preferably(unauthorized, forbidden).judge(x, s.slot)
			})),
		should("attachment.commit-token", "P7 §10.3", "A commit with a wrong token is refused",
			each(commits, commitIsRefused(preferably(commitTokenInvalid, slotNotFound), setText(body+"commit_token", newID())))),
		should("attachment.commit-digest", "P7 §10.3", "A commit with the digest of other bytes is refused",
			each(commits, commitIsRefused(preferably(digestMismatch), set(body+"digest", digestOf("other bytes"))))),
		should("attachment.abort", "P7 §10.4", "An aborted slot cannot be committed", each(commits, abortsForGood)),
		must("attachment.grant", "P7 §9.6", "No ticket is issued for a message that did not carry the object",
			each(tickets, ticketIsRefused(preferably(grantNotFound), setText(body+"message_id", newID())))),
		must("attachment.requester", "P7 §9.6", "No ticket is issued in another requester's name",
			each(tickets, withUnknownDID(func(s *session, unknown string) verdict {
				want := preferably(unauthorizedRequester, unauthorized, forbidden)
				return ticketIsRefused(want, setText(body+"requester_did", unknown))(s)
			}))),
		should("attachment.ticket-expiry", "P7 §9.5", "A ticket lasts at most 5 minutes",
			each(tickets, ticketExpires)).given(refusesAny("a ticket without a grant", "attachment.grant")),
		must("attachment.download", "P7 §11.2", "A ticket downloads the bytes that were uploaded",
			each(tickets, downloads)).given(func(s *session) verdict {
			if x := s.download(s.files.shared, ""); x.err == nil && x.status/100 == 4 {
				return pass(x)
			}
			return skip("the object can be asked for without a ticket, so this proves nothing about the ticket")
		}),
		must("attachment.no-ticket", "P7 §9.5", "An object cannot be downloaded without a valid ticket",
			each(tickets, func(s *session) verdict { return s.downloadIsRefused(s.files.shared, "", newID()) })),
		must("attachment.other-object", "P7 §9.4", "A ticket downloads no other object",
			each(tickets, func(s *session) verdict {
				other := s.upload()
				if x := s.send(s.commitCall(other)); other.problem != "" || !x.accepted() {
					return skip("a second object could not be committed (%s)", cmp.Or(other.problem, x.outcome()))
				}
				return s.downloadIsRefused(other, s.newTicket())
			})),
	}
}

// fileState holds the good requests of the attachment probes, each made when it is first needed.
type fileState struct {
	shared         *upload // committed, and then named in a message
	commit, ticket *baseline
	message        *exchange
}

// upload is a slot with its bytes.
type upload struct {
	slot    wire.Value
	content string
	problem string // why the bytes are not there
}

func (u *upload) ids() string {
	return fmt.Sprintf(`"attachment_id":%s,"slot_id":%s`,
		wire.Quote(u.slot.Get("attachment_id").Text()), wire.Quote(u.slot.Get("slot_id").Text()))
}

func digestOf(content string) string {
	sum := sha256.Sum256([]byte(content))
	return fmt.Sprintf(`{"alg":"sha-256","value_b64u":%q}`, base64.RawURLEncoding.EncodeToString(sum[:]))
}

func (s *session) slotCall(edits ...edit) []byte {
	return s.serviceCall("attachment.create_slot", edits...)
}

func (s *session) needSlot() verdict {
	if good := s.openSlot(); good == nil {
		return skip("the endpoint does not offer %s", catalog.Attachment)
	} else if !good.accepted() {
		return skip("the endpoint opens no slot for this caller (%s)", good.outcome())
	}
	return pass(s.slot.exchange)
}

// upload opens a slot and puts bytes into it that no other slot has.
func (s *session) upload() *upload {
	u := &upload{content: messageText + " " + newID() + "\n"}
	x := s.send(s.slotCall(setText("/params/body/expected_size", fmt.Sprint(len(u.content)))))
	if u.slot = x.Result; !x.accepted() {
		u.problem = x.outcome()
		return u
	}
	header := http.Header{"Content-Type": {"application/octet-stream"}}
	for field := range u.slot.Get("upload_headers").Children() {
		header.Set(field.Name(), field.Text())
	}
	if x = s.transfer(http.MethodPut, u.slot.Get("upload_uri").Text(), header, u.content); x.err != nil {
		u.problem = x.outcome()
	} else if x.status/100 != 2 {
		u.problem = fmt.Sprintf("the PUT got HTTP %d", x.status)
	}
	return u
}

func (s *session) commitCall(u *upload, edits ...edit) []byte {
	body := fmt.Sprintf(`{%s,"commit_token":%s,"size":"%d","digest":%s,"object_encryption_mode":"none"}`,
		u.ids(), wire.Quote(u.slot.Get("commit_token").Text()), len(u.content), digestOf(u.content))
	return apply(s.serviceCall("attachment.commit_object", set("/params/body", body)), edits...)
}

func (s *session) needCommit() verdict {
	if v := s.needSlot(); !v.passed() {
		return v
	}
	f := &s.files
	if f.shared == nil {
		if f.shared = s.upload(); f.shared.problem == "" {
			f.commit = &baseline{exchange: s.send(s.commitCall(f.shared))}
			f.commit.another = func() []byte { return s.commitCall(s.upload()) }
		}
	}
	if f.commit == nil {
		return skip("a good upload fails (%s)", f.shared.problem)
	} else if !f.commit.accepted() {
		return skip("a good commit is not accepted (%s)", f.commit.outcome())
	}
	return pass(f.commit.exchange)
}

func commitIsRefused(want refusal, fault edit) func(*session) verdict {
	return func(s *session) verdict {
		u := s.upload()
		if u.problem != "" {
			return skip("a second upload fails (%s)", u.problem)
		}
		return want.judge(s.send(s.commitCall(u, fault)), s.files.commit)
	}
}

func abortsForGood(s *session) verdict {
	u := s.upload()
	abort := s.send(s.serviceCall("attachment.abort_object", set("/params/body", "{"+u.ids()+"}")))
	if u.problem != "" || !abort.accepted() {
		return skip("a slot could not be filled and aborted (%s)", cmp.Or(u.problem, abort.outcome()))
	}
	return preferably(objectUnavailable, slotNotFound).judge(s.send(s.commitCall(u)), s.files.commit).after(abort)
}

func (s *session) ticketCall(edits ...edit) []byte {
	slot, party := s.files.shared.slot, "message_target_did"
	if s.Group {
		party = "group_did"
	}
	body := wire.NewObject(
		wire.SetText("attachment_id", slot.Get("attachment_id").Text()), wire.SetText("object_uri", slot.Get("object_uri").Text()),
		wire.SetText("requester_did", s.Client.Identity().DID), wire.SetText(party, s.To),
		wire.SetText("message_id", s.files.message.parsedRequest().Meta.Get("message_id").Text()),
		wire.SetText("message_security_profile", catalog.TransportProtected))
	return apply(s.serviceCall("attachment.get_download_ticket", set("/params/body", string(body))), edits...)
}

// needTicket sends the manifest, and asks for a ticket. An endpoint need not issue one to the sender.
func (s *session) needTicket() verdict {
	if v := s.needCommit(); !v.passed() {
		return v
	} else if s.profile(s.method()) == "" {
		return skip("the endpoint does not offer %s", strings.Join(s.method().Profiles, " or "))
	}
	f := &s.files
	if f.message == nil {
		const manifest = `{"payload":{"caption":%q,"attachments":[{"attachment_id":%s,"filename":"anpctl-check.txt",` +
			`"mime_type":"text/plain","size":"%d","digest":%s,"access_info":{"object_uri":%s},"encryption_info":{"mode":"none"}}]}}`
		u := f.shared
		f.message = s.send(s.signed(s.message(setText("/params/meta/content_type", catalog.Manifest),
			set("/params/body", fmt.Sprintf(manifest, messageText, wire.Quote(u.slot.Get("attachment_id").Text()),
				len(u.content), digestOf(u.content), wire.Quote(u.slot.Get("object_uri").Text()))))))
		if f.message.accepted() {
			f.ticket = s.sendBaseline(func() []byte { return s.ticketCall() })
		}
	}
	if f.ticket == nil {
		return skip("a message with a good manifest is not accepted (%s)", f.message.outcome())
	} else if !f.ticket.accepted() {
		return skip("this caller gets no ticket for its own message (%s); try --to yourself", f.ticket.outcome())
	}
	return pass(f.ticket.exchange)
}

func ticketIsRefused(want refusal, fault edit) func(*session) verdict {
	return func(s *session) verdict { return want.judge(s.send(s.ticketCall(fault)), s.files.ticket) }
}

// newTicket returns "" if none is issued. Each download takes its own, since a ticket may be good only once.
func (s *session) newTicket() string {
	return s.send(s.ticketCall()).Result.Get("download_ticket_b64u").Text()
}

func hasMembers(x *exchange, names string) verdict {
	for name := range strings.FieldsSeq(names) {
		if x.Result.Get(name).Text() == "" {
			return fail("the result has no "+name, "a string for each of "+strings.ReplaceAll(names, " ", ", "), x)
		}
	}
	return pass(x)
}

func ticketExpires(s *session) verdict {
	const longest = 5*time.Minute + time.Minute // the clocks may differ
	x := s.files.ticket.exchange
	expires, err := wire.ParseTime(x.Result.Get("expires_at").Text())
	if err != nil {
		return fail("the result has no valid expires_at", "a time within 5 minutes", x)
	} else if lasts := expires.Sub(x.ended); lasts > longest {
		return fail(fmt.Sprintf("it lasts for %v", lasts.Round(time.Minute)), "an expires_at within 5 minutes", x)
	}
	return pass(x)
}

// transfer makes a request of the data plane, with none of the user's credentials.
func (s *session) transfer(method, address string, header http.Header, content string) *exchange {
	x := &exchange{request: []byte(method + " " + secret.MaskURL(address)), unsent: true}
	if header.Get("Authorization") != "" {
		x.request = append(x.request, " (with a Bearer ticket)"...)
	}
	if _, x.err = transport.ParseURL(address); x.err != nil {
		return x
	}
	ctx, cancel := context.WithTimeout(s.ctx, s.requestTimeout())
	defer cancel()
	r, _ := http.NewRequestWithContext(ctx, method, strings.TrimSpace(address), strings.NewReader(content)) // it parses
	r.Header = header
	response, err := s.client.Transport().RoundTrip(r)
	if x.err = err; err == nil {
		defer response.Body.Close()
		x.status, x.unsent = response.StatusCode, false
		x.answer, x.err = io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	}
	return x
}

func (s *session) download(u *upload, ticket string) *exchange {
	header := http.Header{}
	if ticket != "" {
		header.Set("Authorization", "Bearer "+ticket)
	}
	return s.transfer(http.MethodGet, u.slot.Get("object_uri").Text(), header, "")
}

func downloads(s *session) verdict {
	const expected = "HTTP 200 and the uploaded bytes"
	ticket := s.newTicket()
	switch x := s.download(s.files.shared, ticket); {
	case ticket == "":
		return skip("no second ticket was issued")
	case x.err != nil:
		return skip("the object could not be reached: %s", x.outcome())
	case x.status/100 == 3 || x.busy():
		return skip("the GET got HTTP %d", x.status)
	case x.status != http.StatusOK:
		return fail(fmt.Sprintf("it got HTTP %d", x.status), expected, x)
	case string(x.answer) != s.files.shared.content:
		return fail("it got other bytes", expected, x)
	default:
		return pass(x)
	}
}

// downloadIsRefused tries each ticket, of which "" is none. Its control is a download with the right one.
func (s *session) downloadIsRefused(u *upload, tickets ...string) verdict {
	v := verdict{status: Pass}
	for _, ticket := range tickets {
		x := s.download(u, ticket)
		if bytes.Contains(x.answer, []byte(u.content)) {
			return fail("it got the object", "HTTP 401, 403 or 404", x)
		} else if x.err != nil || x.status/100 != 4 || x.busy() {
			return skip("the GET was neither served nor refused (%s)", x.outcome())
		}
		v.evidence = append(v.evidence, x)
	}
	return v.given(func(s *session) verdict {
		if good := downloads(s); good.passed() {
			return good
		}
		return skip("the right ticket does not download the object either, so this proves nothing")
	})
}
