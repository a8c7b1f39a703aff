// Package version names this build of wsxd.
package version

// Number is what HELLO, welcome and --version carry. Release builds set it
// with -ldflags -X; HELLO has room for 23 bytes.
var Number = "0.2.0"
