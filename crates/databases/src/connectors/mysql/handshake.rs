//! Logs in to MySQL or MariaDB.

use caslet_values::{Error, Result};
use mysql_common::collations::CollationId;
use mysql_common::constants::CapabilityFlags as Can;
use mysql_common::io::ParseBuf;
use mysql_common::packets::{
    AuthPlugin, AuthSwitchRequest, HandshakePacket, HandshakeResponse, SslRequest,
};

use super::packets::{Packets, complaint, serialized};
use crate::connectors::tls::{self, Mode};

const WANTED: Can = Can::CLIENT_PROTOCOL_41
    .union(Can::CLIENT_SECURE_CONNECTION)
    .union(Can::CLIENT_LONG_PASSWORD)
    .union(Can::CLIENT_TRANSACTIONS)
    .union(Can::CLIENT_LOCAL_FILES)
    .union(Can::CLIENT_MULTI_STATEMENTS)
    .union(Can::CLIENT_MULTI_RESULTS)
    .union(Can::CLIENT_PS_MULTI_RESULTS)
    .union(Can::CLIENT_PLUGIN_AUTH);
const LARGEST_PACKET: u32 = 1 << 30;
/// The first version with utf8mb4, which the response then asks for.
const VERSION: (u16, u16, u16) = (5, 5, 3);

/// The packets of caching_sha2_password.
const MORE: u8 = 1;
const KEY_REQUEST: u8 = 2;
const PROOF_ACCEPTED: u8 = 3;
const PASSWORD_NEEDED: u8 = 4;
/// What the usual key, of 2048 bits, holds.
const MOST_ENCRYPTED_BYTES: usize = 214;

fn answer(packets: &mut Packets) -> Result<Vec<u8>> {
    let packet = packets.receive()?.to_vec();
    match complaint(&packet) {
        Some(text) => Err(packets.login.failure(String::from_utf8_lossy(text))),
        None => Ok(packet),
    }
}

/// The library panics at a key that it cannot parse, and at a password that does not fit.
fn encrypted(secret: &[u8], key: &[u8]) -> Result<Vec<u8>, &'static str> {
    if secret.len() > MOST_ENCRYPTED_BYTES {
        return Err("the password is too long for the server's public key");
    }
    std::panic::catch_unwind(|| mysql_common::crypto::encrypt(secret, key))
        .map_err(|_| "the server's public key is damaged")
}

/// Returns the connection's number at the server.
pub fn log_in(packets: &mut Packets) -> Result<u32> {
    let settings = packets.login.settings.clone();
    let greeting = answer(packets)?;
    let greeting: HandshakePacket<'_> = ParseBuf(&greeting)
        .parse(())
        .map_err(|_| packets.damaged())?;
    let (mode, is_local) = (Mode::of(&settings)?, settings.server()?.starts_with('/'));
    let (mut agreed, database) = (greeting.capabilities() & WANTED, settings.text("database")?);
    agreed.set(Can::CLIENT_CONNECT_WITH_DB, database.is_some());
    if mode > Mode::Disable && !is_local {
        if greeting.capabilities().contains(Can::CLIENT_SSL) {
            agreed |= Can::CLIENT_SSL;
            let config = tls::client_config(&settings, mode)?;
            let collation = CollationId::UTF8MB4_GENERAL_CI as u8;
            packets.send(&serialized(&SslRequest::new(
                agreed,
                LARGEST_PACKET,
                collation,
            )))?;
            packets.start_tls(config)?;
        } else if mode > Mode::Prefer {
            return Err(packets.login.failure("the server does not offer TLS"));
        }
    }
    let (password, mut nonce) = (settings.text("password")?, greeting.nonce());
    let plugin = greeting
        .auth_plugin()
        .filter(|plugin| *plugin == AuthPlugin::CachingSha2Password)
        .unwrap_or(AuthPlugin::MysqlNativePassword);
    let proof = |plugin: &AuthPlugin<'_>, nonce: &[u8]| {
        let proof = plugin.gen_data(password.as_deref(), nonce);
        proof.as_deref().unwrap_or_default().to_vec()
    };
    packets.send(&serialized(&HandshakeResponse::new(
        Some(proof(&plugin, &nonce)),
        VERSION,
        settings.text("username")?.map(String::into_bytes),
        database.map(String::into_bytes),
        Some(plugin),
        agreed,
        None,
        LARGEST_PACKET,
    )))?;
    loop {
        match answer(packets)?.as_slice() {
            [0, ..] => return Ok(greeting.connection_id()),
            [MORE, PROOF_ACCEPTED] => {}
            [MORE, PASSWORD_NEEDED] => {
                let mut secret =
                    [password.as_deref().unwrap_or_default().as_bytes(), b"\0"].concat();
                if !is_local && !agreed.contains(Can::CLIENT_SSL) {
                    packets.send(&[KEY_REQUEST])?;
                    let key = answer(packets)?;
                    let key = key.strip_prefix(&[MORE]).ok_or_else(|| packets.damaged())?;
                    for (byte, mask) in secret.iter_mut().zip(nonce.iter().cycle()) {
                        *byte ^= mask;
                    }
                    secret = encrypted(&secret, key).map_err(|cause| {
                        packets.login.failure(cause).with_help("Connect with TLS.")
                    })?;
                }
                packets.send(&secret)?;
            }
            other => {
                let switch: AuthSwitchRequest<'_> =
                    ParseBuf(other).parse(()).map_err(|_| packets.damaged())?;
                let plugin = switch.auth_plugin();
                if !matches!(
                    plugin,
                    AuthPlugin::MysqlNativePassword | AuthPlugin::CachingSha2Password
                ) {
                    let name = String::from_utf8_lossy(plugin.as_bytes());
                    return Err(Error::unsupported(format!("MySQL's login method {name}"))
                        .with_help("Use the database's ODBC driver, with DRIVER= or DSN=."));
                }
                nonce = switch.plugin_data().to_vec();
                packets.send(&proof(&plugin, &nonce))?;
            }
        }
    }
}
