//! Messages in memory, bounded in size and in age.

use std::collections::VecDeque;
use std::time::{Duration, Instant};
use tidegate_store::coordination::Mail;

/// An older report says nothing of the present.
pub(crate) const KEPT_FOR: Duration = Duration::from_secs(60);

pub(crate) struct Queue {
    messages: VecDeque<(Instant, Mail)>,
    bytes: usize,
    limit: usize,
}

impl Queue {
    pub fn new(limit: usize) -> Self {
        Self { messages: VecDeque::new(), bytes: 0, limit }
    }

    /// Says whether there was room.
    pub fn push(&mut self, mail: Mail) -> bool {
        let has_room = self.bytes + size(&mail) <= self.limit;
        if has_room {
            self.bytes += size(&mail);
            self.messages.push_back((Instant::now(), mail));
        }
        has_room
    }

    pub fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    pub fn pop(&mut self) -> Option<Mail> {
        self.take(1).pop().map(|(_, mail)| mail)
    }

    /// The oldest messages, until they fill so many bytes.
    pub fn take(&mut self, bytes: usize) -> Vec<(Instant, Mail)> {
        let (floor, mut taken) = (self.bytes.saturating_sub(bytes), Vec::new());
        while self.bytes > floor
            && let Some(message) = self.messages.pop_front()
        {
            self.bytes -= size(&message.1);
            taken.push(message);
        }
        taken
    }

    /// Undoes a [`Queue::take`].
    pub fn put_back(&mut self, messages: Vec<(Instant, Mail)>) {
        for message in messages.into_iter().rev() {
            self.bytes += size(&message.1);
            self.messages.push_front(message);
        }
    }

    /// Drops what is too old, and gives its count.
    pub fn expire(&mut self, now: Instant) -> u64 {
        let expired = self.messages.iter().take_while(|(queued, _)| now > *queued + KEPT_FOR).count();
        self.bytes -= self.messages.drain(..expired).map(|(_, mail)| size(&mail)).sum::<usize>();
        expired as u64
    }
}

fn size(mail: &Mail) -> usize {
    size_of::<(Instant, Mail)>() + mail.target.len() + mail.body.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_order_refuses_overflow_and_forgets_the_old() {
        let mail = |letter: &str| Mail { target: "t".into(), body: letter.repeat(1000) };
        let mut queue = Queue::new(2500);
        assert_eq!(["a", "b", "c"].map(|letter| queue.push(mail(letter))), [true, true, false]);
        let taken = queue.take(usize::MAX);
        queue.put_back(taken);
        assert_eq!(queue.pop(), Some(mail("a")));
        assert_eq!(queue.expire(Instant::now() + 2 * KEPT_FOR), 1);
        assert_eq!((queue.pop(), queue.bytes), (None, 0));
    }
}
