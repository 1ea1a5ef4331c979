package nwp

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/anpctl/anpctl/internal/wire"
)

// msgpackToJSON translates token by token, so that members keep their order, 64-bit integers keep
// their value, and no length in the input decides how much is allocated. Binary becomes base64.
func msgpackToJSON(payload []byte) ([]byte, error) {
	var text bytes.Buffer
	source := bytes.NewReader(payload)
	t := transcoder{source, msgpack.NewDecoder(source), jsontext.NewEncoder(&text)}
	if err := t.value(); err != nil {
		return nil, err
	}
	if source.Len() > 0 {
		return nil, fmt.Errorf("%d bytes follow its value", source.Len())
	}
	return text.Bytes(), nil
}

type transcoder struct {
	source *bytes.Reader
	in     *msgpack.Decoder
	out    *jsontext.Encoder
}

func (t transcoder) value() error {
	code, err := t.in.PeekCode()
	switch {
	case err != nil:
		return errors.New("it is cut off")
	case msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32:
		return t.container(t.in.DecodeMapLen, 2, jsontext.BeginObject, jsontext.EndObject)
	case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
		return t.container(t.in.DecodeArrayLen, 1, jsontext.BeginArray, jsontext.EndArray)
	}
	token, err := t.scalar(code)
	if err != nil {
		return err
	}
	return t.out.WriteToken(token)
}

func (t transcoder) container(length func() (int, error), valuesEach int, begin, end jsontext.Token) error {
	count, err := length()
	if err != nil {
		return err
	}
	if t.out.StackDepth() >= wire.MaxDepth {
		return fmt.Errorf("it is more than %d levels deep", wire.MaxDepth)
	}
	if err := t.out.WriteToken(begin); err != nil {
		return err
	}
	for range count * valuesEach {
		if err := t.value(); err != nil {
			return err
		}
	}
	return t.out.WriteToken(end)
}

func (t transcoder) scalar(code byte) (jsontext.Token, error) {
	switch {
	case code == msgpcode.Nil:
		return jsontext.Null, t.in.DecodeNil()
	case code == msgpcode.True || code == msgpcode.False:
		value, err := t.in.DecodeBool()
		return jsontext.Bool(value), err
	case code == msgpcode.Uint64:
		value, err := t.in.DecodeUint64()
		return jsontext.Uint(value), err
	case code == msgpcode.Float || code == msgpcode.Double:
		value, err := t.in.DecodeFloat64()
		if math.IsNaN(value) || math.IsInf(value, 0) {
			err = fmt.Errorf("JSON has no number %v", value)
		}
		return jsontext.Float(value), err
	case msgpcode.IsString(code):
		value, err := t.bytes()
		return jsontext.String(string(value)), err
	case msgpcode.IsBin(code):
		value, err := t.bytes()
		return jsontext.String(base64.StdEncoding.EncodeToString(value)), err
	case msgpcode.IsExt(code):
		return jsontext.Null, errors.New("JSON has no form for an extension type")
	}
	value, err := t.in.DecodeInt64()
	return jsontext.Int(value), err
}

func (t transcoder) bytes() ([]byte, error) {
	length, err := t.in.DecodeBytesLen()
	if err != nil || length < 0 || length > t.source.Len() {
		return nil, errors.New("it is cut off")
	}
	value := make([]byte, length)
	return value, t.in.ReadFull(value)
}
