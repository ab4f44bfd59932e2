//! A region's count is a counter, or a sum or difference of other such terms.

use crate::error::Result;
use crate::support::cursor::Cursor;

/// A term as stored: the low two bits say what the rest is an index of.
#[derive(Clone, Copy)]
pub(super) struct Term(pub u32);

impl Term {
    pub fn is_zero(self) -> bool {
        self.0 & 3 == 0
    }

    fn index(self) -> usize {
        self.0 as usize >> 2
    }

    fn expression(self) -> Option<usize> {
        (self.0 & 2 != 0).then_some(self.index())
    }
}

#[derive(Clone, Copy)]
enum Evaluation {
    New,
    Waiting,
    Known([u64; 2]),
}

/// One function's expressions. Each is worked out once, however many terms share it.
pub(super) struct Expressions<'a> {
    operands: Vec<([Term; 2], Evaluation)>,
    /// `None` for a function that the profile does not have, whose counters are all zero.
    counters: Option<&'a [u64]>,
    /// Expressions nest thousands deep, so this stands in for recursion.
    pending: Vec<usize>,
    /// Whether some term was a counter that the profile does not have.
    pub lacks_counter: bool,
    /// Whether some term came out below zero.
    pub has_negative: bool,
}

impl<'a> Expressions<'a> {
    pub fn read(cursor: &mut Cursor, counters: Option<&'a [u64]>) -> Result<Self> {
        let count = cursor.count("expressions")?;
        let mut operands = Vec::with_capacity(count);
        for _ in 0..count {
            let terms = [cursor.uleb32("an expression")?, cursor.uleb32("an expression")?];
            operands.push((terms.map(Term), Evaluation::New));
        }
        Ok(Self {
            operands,
            counters,
            pending: Vec::new(),
            lacks_counter: false,
            has_negative: false,
        })
    }

    /// The value of `term`, or `None` if its expressions are missing or go in a circle.
    /// Racing threads can leave a difference negative, and that is taken as zero. A part of a sum
    /// may rightly be negative, so the parts wrap.
    #[inline]
    pub fn value(&mut self, term: Term) -> Option<u64> {
        let Some(index) = term.expression() else { return self.known(term) };
        self.work_out(index)?;
        let value = self.known(term)?.cast_signed();
        self.has_negative |= value < 0;
        Some(value.max(0).cast_unsigned())
    }

    fn work_out(&mut self, index: usize) -> Option<()> {
        self.pending.push(index);
        while let Some(&index) = self.pending.last() {
            let (terms, state) = *self.operands.get(index)?;
            self.operands[index].1 = match (state, terms.map(|term| self.known(term))) {
                (_, [Some(left), Some(right)]) => Evaluation::Known([left, right]),
                (Evaluation::New, _) => {
                    self.pending.extend(terms.iter().filter_map(|term| term.expression()));
                    self.operands[index].1 = Evaluation::Waiting;
                    continue;
                }
                _ => return None,
            };
            self.pending.pop();
        }
        Some(())
    }

    #[inline]
    fn known(&mut self, term: Term) -> Option<u64> {
        match term.0 & 3 {
            0 => Some(0),
            1 => {
                let count = self.counters.map_or(Some(&0), |counters| counters.get(term.index()));
                self.lacks_counter |= count.is_none();
                Some(count.copied().unwrap_or(0))
            }
            tag => match self.operands.get(term.index())?.1 {
                Evaluation::Known([left, right]) if tag == 2 => Some(left.wrapping_sub(right)),
                Evaluation::Known([left, right]) => Some(left.wrapping_add(right)),
                _ => None,
            },
        }
    }
}
