package bridge

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"
	"golang.org/x/net/http/httpguts"

	"github.com/anpctl/anpctl/internal/bridge/backend"
	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/bridge/outbound"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

// nwpRoute serves a path of the bridge as an NWP node, and records one outcome for each request.
func (b *Bridge) nwpRoute(method string, serve func(http.ResponseWriter, *http.Request) error) route {
	return route{method: method, refuse: nwp.WriteError, serve: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		start := time.Now()
		w.Header().Set("X-Nwp-Node-Type", string(nwp.BridgeNode))
		err := serve(w, r)
		if err != nil && !clientDisconnected(r, err) {
			nwp.WriteError(w, err)
		}
		b.config.Record.Record(r.Context(), r.Method+" "+r.URL.Path, start, err)
		if clientDisconnected(r, err) {
			panic(http.ErrAbortHandler) // to return would be to answer 200
		}
	})}
}

// clientDisconnected reports whether a request failed because its caller went away. net/http also cancels
// the context of one whose body came too slowly, and that caller is told.
func clientDisconnected(r *http.Request, err error) bool {
	return err != nil && r.Context().Err() != nil && nps.AsError(err).Status != nps.Timeout
}

func write(w http.ResponseWriter, mediaType string, body []byte, err error) error {
	if err == nil {
		nwp.Write(w, http.StatusOK, mediaType, body)
	}
	return err
}

func (b *Bridge) actions() map[string]nwp.ActionSpec {
	if len(b.config.Declared.Outbound) == 0 {
		return nil
	}
	return map[string]nwp.ActionSpec{outbound.ActionID: b.dispatcher.Spec()}
}

// The manifest changes only with a restart, so the time of the start serves as its version.
func (b *Bridge) serveManifest(w http.ResponseWriter, r *http.Request) error {
	version := strconv.FormatInt(b.started.Unix(), 10)
	w.Header().Set("X-Nwm-Version", version)
	if strings.Trim(r.Header.Get("If-None-Match"), `"`) == version {
		w.WriteHeader(http.StatusNotModified)
		return nil
	}
	base := "nwp://" + r.Host
	manifest, err := nwp.Manifest{
		NodeID: b.announce.NID, NodeType: nwp.BridgeNode, DisplayName: "anpctl bridge", Version: b.started.Unix(),
		Auth: nwp.Auth{Required: b.config.Token != ""},
		Endpoints: map[string]string{"invoke": base + "/invoke", "actions": base + "/actions",
			"schema": base + "/.schema"},
		Actions: b.actions(), Declaration: &b.config.Declared, PublicKey: b.config.Signer.PublicKey(),
	}.JSON()
	return write(w, nwp.MediaManifest, manifest, err)
}

func (b *Bridge) serveAnnounce(w http.ResponseWriter, _ *http.Request) error {
	frame, err := b.config.Signer.Sign(b.announce, time.Now())
	w.Header().Set("Cache-Control", "no-store")
	return write(w, "application/json", frame, err)
}

func (b *Bridge) serveActions(w http.ResponseWriter, _ *http.Request) error {
	actions, err := json.Marshal(b.actions())
	return write(w, "application/json",
		wire.NewObject(wire.SetText("node_id", b.announce.NID), wire.Set("actions", actions)), err)
}

func serveSchema(w http.ResponseWriter, _ *http.Request) error {
	schema := []byte(outbound.RecordSchema)
	id, err := nwp.AnchorID(schema)
	return write(w, "application/json",
		wire.NewObject(wire.SetText("frame", "0x01"), wire.SetText("anchor_id", id), wire.Set("schema", schema)), err)
}

func (b *Bridge) serveInvoke(w http.ResponseWriter, r *http.Request) error {
	frame, err := nwp.ReadFrame(r, nwp.ActionFrame, b.config.MaxBody)
	if err != nil {
		return err
	}
	action, err := nwp.ActionOf(frame)
	action.RequestID = cmp.Or(action.RequestID, r.Header.Get(nwp.HeaderRequestID), uuid.NewString())
	if w.Header().Get(nwp.HeaderRequestID) == "" && httpguts.ValidHeaderFieldValue(action.RequestID) {
		w.Header().Set(nwp.HeaderRequestID, action.RequestID)
	}
	// An unknown action goes before bad parameters (NWP §16.5.1).
	if action.ID != outbound.ActionID && (err == nil || nps.AsError(err).Code == nps.CodeParamsInvalid) {
		err = nps.Errorf(nps.CodeActionNotFound, "a bridge has no action %.80q, only %s", action.ID, outbound.ActionID)
	}
	if err = cmp.Or(nwp.CheckTopology(frame.Get("type").Text()), nwp.CheckTopology(action.ID), err); err != nil {
		return err
	}
	caps, err := b.dispatcher.Dispatch(r.Context(), action)
	return write(w, nwp.MediaCapsule, caps, err)
}

func (b *Bridge) serveQuery(_ http.ResponseWriter, r *http.Request) error {
	frame, err := nwp.ReadFrame(r, nwp.QueryFrame, b.config.MaxBody)
	// A SubscribeFrame is not a QueryFrame, but gets the same answer.
	if frame.Exists() {
		return cmp.Or(nwp.CheckTopology(frame.Get("type").Text()), backend.Lacks("records"))
	}
	return err
}
