//! Follows a compiler's type string into the other systems that a code generator meets.
//!
//! `cargo run --example type_names -- float8_e4m3fnx2`

use narrowcast::{DataType, Error, PtxType, System, TypeNames};

fn main() -> Result<(), Error> {
    let data_type: DataType =
        std::env::args().nth(1).as_deref().unwrap_or("float8_e4m3fnx2").parse()?;
    println!("{data_type}: {} × {} bits", data_type.lanes_or_vscale_factor(), data_type.bits());

    if let Some(ptx) = PtxType::from_data_type(data_type) {
        println!("In PTX it is {}, held in a {} register", ptx.ptx(), ptx.register_type().ptx());
    }
    if let Some(lane) = TypeNames::of_data_type(data_type.element_of()) {
        for &system in System::ALL {
            println!("One lane in {system}: {}", lane.name_in(system).unwrap_or("no such type"));
        }
    }
    Ok(())
}
