/* Rust's library gets random bytes from this DLL of Windows 10, which Wine 8 does not have. */
#include <windows.h>

#include <ntsecapi.h>

__declspec(dllexport) BOOL ProcessPrng(BYTE *bytes, SIZE_T size) { return RtlGenRandom(bytes, size); }
