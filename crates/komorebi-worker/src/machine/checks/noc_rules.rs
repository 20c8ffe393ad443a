//! Rules of the NoC's own hardware: the size of a packet, linked multicasts, and the registers in
//! which a `set_state` call leaves a core and a length.

use komorebi_faults::NocFault;

use crate::machine::{
    call::{Call, Step},
    state::{Kept, Target},
    timing::PACKET_BYTES,
};

impl Call<'_, '_> {
    /// A call for one packet was given more.
    pub fn packet_too_long(&mut self, bytes: u32) -> Step {
        self.report(NocFault::PacketTooLong { bytes, most: PACKET_BYTES as u32 })
    }

    /// A `set_state` call. `how` is the NoC, plus 2 for writes. With no `bytes` it keeps no length.
    pub fn noc_keep(&mut self, how: u32, address: u64, bytes: u32) -> Step {
        let set = Target { core: (address >> 32) as u32, bytes };
        self.me().traffic.kept[how as usize & 3] = Some(Kept { set, replaced: None });
        Ok(())
    }

    /// What was kept: the core in the high half, and in the low the length.
    pub fn noc_kept(&mut self, how: u32, needs_length: bool) -> Step<u64> {
        let writes = how & 2 != 0;
        let kept = self.me().traffic.kept[how as usize & 3];
        let Some(Kept { set, replaced }) = kept.filter(|it| it.set.bytes > 0 || !needs_length)
        else {
            return Err(self.fail(NocFault::NoState { writes, needs_length }));
        };
        if let Some((now, site)) = replaced
            && (now.core != set.core || (needs_length && now.bytes != set.bytes))
        {
            self.report_with(NocFault::StateLost { writes }, Some(site))?;
        }
        Ok(u64::from(set.core) << 32 | u64::from(set.bytes))
    }

    /// A transfer writes its own core and length to those registers.
    #[inline(always)]
    pub fn replace_state(&mut self, noc: u32, writes: bool, address: u64, bytes: u32) {
        let place = (noc as usize & 1) + 2 * usize::from(writes);
        // A semaphore's word leaves by other registers.
        if self.me().traffic.kept[place].is_some() && !(writes && bytes == 4) {
            let replaced = Some((Target { core: (address >> 32) as u32, bytes }, self.site()));
            self.me().traffic.kept[place].iter_mut().for_each(|kept| kept.replaced = replaced);
        }
    }

    /// The kernel starts a transfer that is no multicast.
    #[inline(always)]
    pub fn check_unlinked(&mut self, noc: usize) -> Step {
        match self.me().traffic.linked[noc] {
            Some(multicast) => self.report_with(NocFault::LinkOpen, Some(multicast)),
            None => Ok(()),
        }
    }
}
