//! A transfer must be aligned, and stay inside one buffer or tensor.

use komorebi_faults::{Code, NocFault, page_size_help};

use crate::{
    machine::{
        call::{Call, Step},
        state::BankAddress,
    },
    protocol::{
        Settings,
        layout::{BANKS, L1_BYTES, L1_FREE},
    },
};

/// Set in the page size that `target::accessed_page` leaves, if the offset was no smaller.
const OFFSET_IS_PAST: u32 = 1 << 31;

impl Call<'_, '_> {
    pub fn check_l1(&mut self, address: u64, bytes: u32) -> Step<u32> {
        if bytes == 0 {
            self.report(NocFault::Empty)?;
        }
        if address + u64::from(bytes) <= L1_BYTES.into() {
            return Ok(address as u32);
        }
        Err(self.fail(NocFault::PastL1 { address, bytes, end: L1_BYTES }))
    }

    /// This core's end of a transfer.
    pub fn check_own(&mut self, address: u32, bytes: u32) -> Step {
        if address >= L1_BYTES && self.caller.owns(address) {
            return Err(self.fail(NocFault::PrivateMemory));
        }
        self.check_l1(address.into(), bytes)?;
        self.check_place(self.core.index, address, bytes)
    }

    pub fn check_alignment(&mut self, from: u32, to: u32, modulus: u32) -> Step {
        if from % modulus == to % modulus {
            return Ok(());
        }
        self.report(NocFault::Misaligned { from, to, modulus })
    }

    /// A transfer uses these bytes of a core's L1.
    #[inline]
    pub fn check_place(&mut self, core: u32, address: u32, bytes: u32) -> Step {
        // All the L1 of the dispatcher's core is the runtime's.
        let Settings { columns, rows, .. } = self.world.settings;
        if !self.checks(Code::NocRange)
            || core >= columns * rows
            || self.world.l1_map.holds((core, self.core.program), address, bytes)
        {
            return Ok(());
        }
        self.report_out_of_range(core, address, bytes)
    }

    #[cold]
    fn report_out_of_range(&mut self, core: u32, address: u32, bytes: u32) -> Step {
        let map = &self.world.l1_map;
        let seen = (core, self.core.program);
        let remote = Some(core).filter(|&core| core != self.core.index);
        self.report(match map.owner(seen, address) {
            Some((owner, end)) => {
                let next = map.owner(seen, end).map(|(next, _)| next);
                NocFault::Overrun { owner, next, over: address + bytes - end, bytes, remote }
            }
            None => {
                let idle_core = map.buffers(seen).is_none().then_some(core);
                NocFault::Unowned { address, remote, idle_core }
            }
        })
    }

    /// A multicast reaches these cores. It may span some that run nothing.
    pub fn check_receivers(
        &mut self,
        cores: impl Iterator<Item = u32>,
        address: u32,
        bytes: u32,
    ) -> Step {
        let map = &self.world.l1_map;
        if address >= L1_FREE && map.on_every_core(address, bytes) {
            return Ok(());
        }
        let mut bystanders = Vec::new();
        for core in cores {
            match map.buffers((core, self.core.program)) {
                Some(_) => self.check_place(core, address, bytes)?,
                None => bystanders.push(core),
            }
        }
        if let Some(&first) = bystanders.first() {
            self.warn(NocFault::Bystanders { cores: bystanders.len() as u32, first });
        }
        Ok(())
    }

    /// A transfer of `bytes` between L1 and a tensor has broken a rule. If that is because the tensor's
    /// pages are larger than the buffer's, this says so in place of the usual help.
    #[cold]
    pub fn blame_page_sizes(&mut self, place: BankAddress, own: u32, bytes: u32) {
        let mut buffers = self.core.buffers.iter().map(|buffer| &buffer.spec);
        let buffer = buffers.find(|buffer| buffer.addresses().contains(&own));
        let (Some(buffer), Some(tensor), Some(fault)) =
            (buffer, self.world.dram.tensor(place.address), &mut self.core.fault)
        else {
            return;
        };
        if u64::from(bytes) != tensor.stride || bytes <= buffer.page_bytes {
            return;
        }
        let own = (buffer.format, buffer.page_bytes);
        fault.help = page_size_help(buffer.index, own, (tensor.format, bytes));
    }

    /// Checks the marks that `target::guarded` has left in the address of a typed argument's page.
    #[inline]
    pub fn check_guards(&mut self, address: u64, writes: bool) -> Step {
        match address >> 62 {
            0b01 => {
                let (page, pages) = ((address >> 32) as u32 % (1 << 30), address as u32);
                Err(self.fail(NocFault::AccessorPage { page, pages }))
            }
            0b10 if writes => self.report(NocFault::WritesInput),
            _ => Ok(()),
        }
    }

    /// If an accessor has just given this NoC address in DRAM, checks it against that tensor.
    #[inline]
    pub fn check_accessor(&mut self, place: BankAddress, bytes: u32) -> Step {
        let [base, stride, page] = self.caller.take_accessor_page();
        let (stride, offset_is_past) = (stride & !OFFSET_IS_PAST, stride & OFFSET_IS_PAST != 0);
        let start = u64::from(base) + u64::from(page / BANKS) * u64::from(stride);
        let offset = u64::from(place.address).wrapping_sub(start);
        if page % BANKS != place.bank || (offset >= stride.into() && !offset_is_past) {
            return Ok(());
        }
        let Some(tensor) = self.world.dram.tensor_from(base, place) else { return Ok(()) };
        // Part of a page in the first row of the banks is in the right place whatever the stride.
        if u64::from(stride) != tensor.stride
            && (page >= BANKS || bytes.div_ceil(64) == stride / 64)
        {
            self.report(NocFault::AccessorPageSize { accessor: stride, tensor: tensor.stride })?;
        }
        if u64::from(stride) == tensor.stride && page >= tensor.pages {
            return Err(self.fail(NocFault::AccessorPage { page, pages: tensor.pages }));
        }
        // Whole pages of one bank may be moved together.
        let is_whole = || offset == 0 && bytes.is_multiple_of(stride);
        if offset < 1 << 32
            && offset + u64::from(bytes) > stride.into()
            && !is_whole()
            && u64::from(stride) == tensor.stride
        {
            let lands = page + (offset as u32 / stride).max(1) * BANKS;
            self.report(NocFault::PastPage { page, offset: offset as u32, bytes, stride, lands })?;
        }
        Ok(())
    }
}
