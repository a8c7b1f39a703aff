package textenc

import (
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

func TestEveryEncodingGivesTheSameText(t *testing.T) {
	for name, saved := range map[string]encoding.Encoding{
		"UTF-8":        unicode.UTF8,
		"UTF-8 BOM":    unicode.UTF8BOM,
		"UTF-16LE":     unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		"UTF-16BE":     unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		"UTF-16LE BOM": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE BOM": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
		"UTF-32LE":     utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM),
		"UTF-32BE":     utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM),
		"UTF-32LE BOM": utf32.UTF32(utf32.LittleEndian, utf32.UseBOM),
		"UTF-32BE BOM": utf32.UTF32(utf32.BigEndian, utf32.UseBOM),
	} {
		for _, text := range []string{"1", "{\"name\":\"Åsa 虫 🐛\"}\r\n", "12:00:01 Игрок вошёл\n"} {
			file, err := saved.NewEncoder().Bytes([]byte(text))
			if err != nil {
				t.Fatal(err)
			}
			if got := string(ToUTF8(file)); got != text {
				t.Errorf("%s: got %q, want %q", name, got, text)
			}
		}
	}
}

func TestDamagedText(t *testing.T) {
	for file, want := range map[string]string{
		"":                            "",
		"caf\xe9 \x80 and café":       "café € and café",
		"a log with one\x00stray NUL": "a log with one\x00stray NUL",
		"\xff\xfea\x00b":              "a\ufffd",
		"\xff\xfe\x3d\xd8a\x00":       "\ufffda",
	} {
		if got := string(ToUTF8([]byte(file))); got != want {
			t.Errorf("ToUTF8(%q) = %q, want %q", file, got, want)
		}
	}
}

func FuzzToUTF8(f *testing.F) {
	f.Add([]byte("\xff\xfea\x00\x3d\xd8"))
	f.Add([]byte("\x00\x00\x00a\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, file []byte) {
		if got := ToUTF8(file); !utf8.Valid(got) {
			t.Fatalf("invalid UTF-8: %q", got)
		}
	})
}
