/* Empty, page-aligned pieces of the counter and bitmap sections. They make both start on a page,
   and when they come last in the link, end on one. So `%c` can map a file over them. */
.pushsection __llvm_prf_cnts, "awR", %progbits
.balign {page}
.Lprofmill_counters_piece:
.popsection
.pushsection __llvm_prf_bits, "awR", %progbits
.balign {page}
.Lprofmill_bitmap_piece:
.popsection
