function p(n,t={},...e){let[o,...r]=n.split("."),i=document.createElement(o);i.classList.add(...r);for(let[s,c]of Object.entries(t))c!==void 0&&(s.includes("-")||s==="role"?i.setAttribute(s,String(c)):Object.assign(i,{[s]:c}));return E(i,...e),i}function E(n,...t){n.replaceChildren(...t.flat().filter(e=>!!e))}function _e(n){let t="http://www.w3.org/2000/svg",e=document.createElementNS(t,"svg");return e.setAttribute("viewBox","0 0 16 16"),e.setAttribute("aria-hidden","true"),e.appendChild(document.createElementNS(t,"path")).setAttribute("d",n),e}function U(n,t,e){return p("button.icon",{"aria-label":n,title:n,onclick:e},_e(t))}var ce="M4 4l8 8M12 4l-8 8",L=n=>n.toLocaleString("en-US"),W=(n,t)=>`${L(n)} ${t}${n===1?"":"s"}`;function G(n,t=""){let e=Math.min(5,Math.max(0,Math.floor(Math.log10(Math.abs(n)||1)/3)));return`${Number((n/1e3**e).toPrecision(3))} ${["","k","M","G","T","P"][e]}${t}`.trim()}function B(n,t){return t.some(Boolean)?[p("h4",{},n),...t]:[]}function q(n){return p("dl",{},...n.map(([t,e])=>e&&[p("dt",{},t),p("dd",{},e)]))}var Y=n=>n.map(t=>p("p.problem",{},t));function xe(n){let t=atob(n),e=new Uint8Array(t.length);for(let o=0;o<t.length;o++)e[o]=t.charCodeAt(o);return new Blob([e])}var ao=40,ve=class{constructor(t){this.source=t;this.live=t.live,this.history=this.latest=t.history}source;root=p("div.explorer",{tabIndex:0,"aria-busy":!0,"data-lm-suppress-shortcuts":!0,"data-jp-suppress-context-menu":!0});actions=[];live;history;mode="diff";selection=null;lit=null;base=null;region=null;listeners=new Map;jobs=0;moves=0;latest;connect(){this.source.listen((t,e)=>{t==="history"?this.receive(e):t==="target"?this.follow(e):t==="lit"?this.light(e.nodes?.length?e:null):this.fire(`kernel ${t}`,e)})}get after(){return this.region?.graph??this.history.steps[this.history.index].graph}get before(){let{steps:t,index:e}=this.history,o=this.base??Math.max(e-1,0);return(this.region??(typeof o=="number"?t[o]:o)).graph}on(t,e){this.listeners.set(t,[...this.listeners.get(t)??[],e])}onKernel(t,e){this.on(`kernel ${t}`,e)}emit(t,e){this.fire(t,e)}fire(t,e){for(let o of this.listeners.get(t)??[])o(e)}ask(t,e={}){return this.source.ask(t,e)}command(t,e={}){return this.busy(this.source.ask(t,e,!0))}async busy(t){this.jobs++,this.root.ariaBusy="true";try{return await t}catch(e){this.emit("message",e.message)}finally{this.root.ariaBusy=String(--this.jobs>0)}}async settled(){do await new Promise(t=>setTimeout(t,ao));while(this.jobs&&this.root.isConnected)}async goto(t){t<0||t>=this.history.steps.length||t===this.history.index||(this.adopt({...this.history,index:t}),this.live&&(this.moves++,await this.command("goto",{index:t}),this.moves--,this.receive(this.latest)))}next(){let{index:t,steps:e}=this.history;t<e.length-1?this.goto(t+1):this.live&&this.command("step")}compare(t){this.reframe(()=>{this.base=t})}isolate(t){this.reframe(()=>{this.region=t})}setMode(t){this.mode=t,this.emit("look")}select(t){this.selection=t,this.source.select(t),this.emit("select",t)}reveal(...t){this.emit("reveal",t)}show(t){this.select(t),this.reveal(t)}light(t){this.lit=t,this.emit("look")}action(t){return this.actions.push(t),t}follow(t){JSON.stringify(t)!==JSON.stringify(this.selection)&&(this.selection=t,this.emit("select",t),t&&this.reveal(t))}receive(t){t.revision>this.latest.revision&&(this.latest=t),!this.moves&&this.latest!==this.history&&this.adopt(this.latest)}adopt(t){let{index:e,steps:o}=this.history,r=t.index!==e||t.steps[e].graph!==o[e].graph;this.reframe(()=>{this.history=t,r&&(this.region=null),(r||typeof this.base=="number"&&this.base>=t.steps.length)&&(this.base=null)}),this.emit("history",t)}reframe(t){let e=()=>`${this.before} ${this.after} ${this.history.index} ${JSON.stringify(this.base)}`,o=e();t(),e()!==o&&this.emit("frame")}};var et=`/* The toolbar and the side panels. */
.explorer {
  & > header {
    position: relative;
    display: flex;
    gap: 1px;
    align-items: center;
    padding: 4px 6px;
    border-bottom: 1px solid var(--line);
  }
  &[aria-busy="true"] > header::after {
    position: absolute;
    inset: auto 0 -1px;
    height: 2px;
    background: var(--accent);
    content: "";
    opacity: 0;
    animation: explorer-busy 0.7s 0.3s infinite alternate;
  }
  & .stepping {
    display: flex;
    flex: 1;
    align-items: center;
    min-width: 110px;
    margin-left: 4px;
    & svg {
      fill: currentColor;
    }
    & .title {
      margin: 0 8px;
      overflow: hidden;
      color: var(--muted);
      text-overflow: ellipsis;
      white-space: nowrap;
    }
    & b {
      margin-right: 8px;
      color: var(--ink);
      font-weight: 600;
    }
  }
  & .middle {
    position: relative;
    display: flex;
    flex: 1;
    min-height: 0;
  }
  & aside {
    display: flex;
    flex: none;
    flex-direction: column;
    background: var(--paper);
    &.left {
      width: clamp(150px, 17cqw, 220px);
      border-right: 1px solid var(--line);
      & .panel {
        padding: 4px;
      }
    }
    &.right {
      width: clamp(236px, 24cqw, 340px);
      border-left: 1px solid var(--line);
    }
  }
  & .tabs {
    display: flex;
    border-bottom: 1px solid var(--line);
    & button {
      flex: auto;
      padding: 6px 0;
      border: 0;
      border-radius: 0;
      color: var(--muted);
    }
    & [aria-selected="true"] {
      box-shadow: inset 0 -2px var(--accent);
      color: var(--ink);
    }
  }
  & .panel {
    flex: 1;
    min-height: 0;
    padding: 8px 12px;
    overflow: auto;
    overflow-wrap: anywhere;
    overscroll-behavior: contain;
  }

  & .search {
    flex: 0 1 190px;
    min-width: 80px;
    height: 26px;
    margin-right: 4px;
  }
  & .menu {
    position: relative;
    display: flex;
    & > div {
      position: absolute;
      top: 100%;
      right: 0;
      z-index: 1;
      display: grid;
      padding: 4px;
      border: 1px solid var(--line);
      border-radius: 7px;
      background: var(--paper);
      box-shadow: var(--shadow);
      & button {
        padding: 4px 10px;
        border: 0;
        text-align: left;
        white-space: nowrap;
      }
    }
    & [aria-checked]::before {
      margin-right: 6px;
      color: var(--accent);
      content: "\u2713";
    }
    & [aria-checked="false"]::before {
      visibility: hidden;
    }
  }
}

@keyframes explorer-busy {
  to {
    opacity: 1;
  }
}
`;var ee={font:"Inter, 'Segoe UI', 'Helvetica Neue', Arial, 'Liberation Sans', 'DejaVu Sans', sans-serif",size:{title:12,small:10,header:24,groupHeader:40,pill:24,port:16,row:14,inset:9,rowGap:32,boxGap:22,frameHeader:28,framePad:16},categories:{interface:"#64748b",constant:"#94a3b8",layer:"#3566c9",activation:"#c4552a",normalization:"#0f857b",pool:"#0e7fa3",math:"#5f7fa8",reduce:"#7c5cd6",layout:"#b08948",shape:"#b9c0ca",data:"#6b9a2f",quantize:"#c2559b",control:"#8347c9",state:"#c23a7c",unknown:"#78716c"},solid:["layer","activation","normalization","pool","control","state"],light:{paper:"#ffffff",card:"#ffffff",ink:"#1c2430",muted:"#667085",edge:"#8793a4",border:"#b6c0ce",group:"#e9eef6",frame:"#f7f9fc",accent:"#1565d8",added:"#00835f",removed:"#cf4a00",changed:"#9a6700",refined:"#0072b2",problem:"#d01c3a",lit:"#f5b800"},dark:{paper:"#14171c",card:"#1c2027",ink:"#e6eaf0",muted:"#98a2b3",edge:"#6f7b8c",border:"#4a5566",group:"#262d39",frame:"#191d24",accent:"#6aa9ff",added:"#3ccf9f",removed:"#ff8a4c",changed:"#e8c14a",refined:"#62bdf0",problem:"#ff6b81",lit:"#ffd23f"}};var T=ee.size,de=ee.font,K=(n="unknown")=>ee.categories[n],je=(n="")=>ee.solid.includes(n),Fe=n=>n.root.dataset.theme==="dark"?ee.dark:ee.light,tt=new Map;function oe(n,t,e){let o=n+t+e,r=tt.get(o);if(!r){let i=(c,a)=>Number.parseInt(c.slice(a,a+2),16);r=`#${[1,3,5].map(c=>i(n,c)*e+i(t,c)*(1-e)).map(c=>Math.round(c).toString(16).padStart(2,"0")).join("")}`,tt.set(o,r)}return r}function ot(n){let t=matchMedia("(prefers-color-scheme: dark)"),e=()=>{let{jpThemeLight:r,vscodeThemeKind:i}=document.body.dataset,s=t.matches;r?s=r==="false":i&&(s=!i.includes("light")),n.root.dataset.theme=s?"dark":"light";for(let[c,a]of Object.entries(Fe(n)))n.root.style.setProperty(`--${c}`,a);n.emit("look")},o=new MutationObserver(e);o.observe(document.body,{attributeFilter:["data-jp-theme-light","data-vscode-theme-kind"]}),t.addEventListener("change",e),n.on("close",()=>{o.disconnect(),t.removeEventListener("change",e)}),n.root.style.fontFamily=de,e()}var uo=12,Ve=(n,t,e)=>({row:n,u:t,half:e,line:{left:0,right:0}});function nt(n,t,e,o){let r=n.nets.flatMap((a,d)=>{let l=[t[a.source],...e[d]];return[...e[d],...a.readers.map(m=>t[m])].map(m=>[l[m.row-l[0].row-1],m])});r.sort((a,d)=>a[1].row-d[1].row);for(let[a,d]of r)a.u===d.u&&(d.line=a.line);let i=[...t,...e.flat()].sort((a,d)=>a.u-d.u),s=Array.from({length:Math.max(0,...i.map(({row:a})=>a+1))},()=>[]),c=[];for(let a of i){a.u*=o;let d=s[a.row].at(-1),l=d?.half&&a.half?T.boxGap-1:uo;d&&c.push([d,a,d.half+a.half+l-(a.u-d.u)]),s[a.row].push(a)}for(let[a,d,l]of c)d.line.right=Math.max(d.line.right,a.line.right+l);c.sort((a,d)=>d[0].u-a[0].u);for(let[a,d,l]of c)a.line.left=Math.max(a.line.left,d.line.left+l);for(let a of i)a.u+=(a.line.right-a.line.left)/2;return s}function rt(n,t,e,o,r){let i=(u,m,h)=>({box:u,net:m,towards:h,u:e[u].u,ports:new Map}),s=(u,m)=>{let h=e.map(()=>[]);for(let f of m){let g=e[f.box].u-e[f.box].half,b=new Set(t[f.box]&&f.net.values);for(let x of t[f.box]?.boxes??[]){let y=g+(r?x.y+x.h/2:x.x+x.w/2);for(let v of x.box.kind===u?x.box.values??[]:[])b.has(v)&&f.ports.set(v,y)}f.ports.size?[f.u]=f.ports.values():h[f.box].push(f)}for(let[f,g]of h.entries()){g.sort((x,y)=>x.towards-y.towards);let b=ho(e[f],g.map(({towards:x})=>x),u==="in");for(let[x,y]of g.entries())y.u=b[x]}},c=(u,m)=>o[u].slice(0,e[m].row-e[n.nets[u].source].row-1).map(({u:h})=>h),a=n.nets.map((u,m)=>i(u.source,u,(o[m][0]??e[u.readers[0]??u.source]).u));s("out",a);let d=n.nets.map((u,m)=>u.readers.map(h=>i(h,u,c(m,h).at(-1)??a[m].u)));return s("in",d.flat()),{ways:n.nets.flatMap((u,m)=>d[m].flatMap((h,f)=>{let g=a[m],b=u.values.map(v=>[g.ports.get(v)??g.u,h.ports.get(v)??h.u]),x=new Map(b.map(v=>[String(v),v])).values(),y=c(m,h.box);return[...x].map(([v,S])=>({net:u,reader:h.box,sides:u.sides[f],us:[v,...y,S]}))})),starts:a.map(({u})=>u)}}function ho({u:n,half:t},e,o){let r=Math.max(t-10,t/2);if(e.length===1)return[o&&Math.abs(e[0]-n)<=r*.6?e[0]:n];let s=Math.min(11,2*r/(e.length-1)),c=e.map(a=>Math.abs(a-n)<=r?a:n+Math.sign(a-n)*r*.7);for(let a=1;a<c.length;a++)c[a]=Math.max(c[a],c[a-1]+s);for(let a=c.length-1;a>=0;a--)c[a]=Math.min(c[a],(c[a+1]??n+r+s)-s);return c}var mo=190,po=5.7,Ge=6,fo=.3;function it(n,t,e,o){let r=n.boxes.map((w,M)=>{let O=t[M];return{box:w,inner:O,x:0,y:0,w:(O??w).w,h:(O??w).h}}),i=w=>e?w.h:w.w,s=w=>e?w.w:w.h,c=r.map(w=>Ve(w.box.row,w.box.x,i(w)/2)),a=n.nets.map(w=>w.lanes.map((M,O)=>Ve(c[w.source].row+1+O,M,0))),d=nt(n,c,a,e?fo:1),{ways:l,starts:u}=rt(n,t,c,a,e),m=d.map(()=>0);for(let w of r)m[w.box.row]=Math.max(m[w.box.row],s(w));let h=d.map(()=>T.rowGap);for(let{net:w,us:M}of l){let O=c[w.source].row;e&&(h[O]=Math.max(h[O],Math.min(ne(w),110)+22));for(let k=1;k<M.length;k++){let P=Math.min(T.rowGap*3,20+Math.abs(M[k]-M[k-1])/12);h[O+k-1]=Math.max(h[O+k-1],Math.round(P))}}let f=e?n.nets.map((w,M)=>({net:w,u:u[M],room:h[c[w.source].row]-12,left:!1})):go(n,r,c,d,l,u),g=w=>n.boxes.some(M=>M.kind===w),b=d.flat(),x=o?o.title.length*7.4+44:0,y=Math.min(...b.map(({u:w,half:M})=>w-M),b[0]?.u??0)-T.framePad,v=Math.max(...b.map(({u:w,half:M})=>w+M),b[0]?.u??0)+T.framePad,S=g("in")?Ge:e||!o?T.framePad:T.frameHeader+4;if(e)y-=o?T.frameHeader-8:0;else{g("in")&&(y=Math.min(y,...d[0].map(({u:w,half:M})=>w-M-x)));for(let{net:w,u:M,room:O,left:k}of f){let P=10+Math.min(O,ne(w));k?y=Math.min(y,M-P):v=Math.max(v,M+P)}v=Math.max(v,y+x)}let A=m.map((w,M)=>{let O=S;return S+=w+(M<m.length-1?h[M]:0),O});S+=g("out")?Ge:T.framePad;let $=(w,M)=>e?[M,w-y]:[w-y,M];r.forEach((w,M)=>{[w.x,w.y]=$(c[M].u-i(w)/2,A[w.box.row])});let z=w=>A[c[w].row]+s(r[w]),Q=l.map(({us:w,...M})=>{let[O,k]=[r[M.net.source],r[M.reader]],P=O.box.row,N=_=>_.inner&&_.box.item===void 0?Ge:0,ae=w.flatMap((_,le)=>{let[De,so]=[A[P+le],A[P+le]+m[P+le]];return le===w.length-1?[...$(_,De),...$(_,De+N(k))]:[...$(_,le?De:z(M.net.source)-N(O)),...$(_,so)]});return{...M,points:ae}}),He=f.flatMap(({u:w,...M})=>{let[O,k]=$(w,z(M.net.source)),{inner:P,box:N}=r[M.net.source];return P&&N.item===void 0?[]:[{...M,x:O,y:k}]}),[ze,be]=e?[Math.max(S,x),v-y]:[v-y,S];return{w:ze,h:be,boxes:r,wires:Q,labels:He}}var ne=({label:n,was:t,stubs:e})=>po*Math.max(n.length+(t===void 0?0:2),t?.length??0,e?4:0);function go(n,t,e,o,r,i){let s=new Map(n.nets.map(d=>[d,{left:!1,right:!1}]));for(let{net:d,us:l}of r)Math.abs(l[1]-l[0])>16&&Object.assign(s.get(d)??{},{[l[1]>l[0]?"right":"left"]:!0});let c=n.nets.map((d,l)=>({net:d,u:i[l],row:e[d.source].row,left:!1,room:0})),a=(d,l)=>{let u=t[d.net.source],h=[...e.filter((f,g)=>f.row===d.row&&t[g].h>u.h+4),...o[d.row].filter(({half:f})=>!f)].map(({u:f,half:g})=>(f-d.u)*l-g);for(let f of c){let g=f.row===d.row?(f.u-d.u)*l:0,b=f.left===l>0&&f.room>0;h.push(b&&g>0?Math.max(g/2,g-ne(f.net)-9):g)}return Math.min(mo,...h.filter(f=>f>0).map(f=>f-9))};for(let d of c){let[l,u,m]=[a(d,-1),a(d,1),ne(d.net)],{left:h,right:f}=s.get(d.net)??{},g=(b,x)=>Math.min(b,m)*(x?.6:1);d.left=g(l,h)>g(u,f),d.room=m&&1}return c.map(d=>({...d,room:a(d,d.left?-1:1)}))}var I=(n,t=3)=>n==="diff"||(t&(n==="before"?1:2))>0,te=n=>n>=0?{node:n}:{value:Math.floor((-1-n)/2)%1073741824},st=n=>-1-2*n,at=n=>n.slice(0,n.lastIndexOf("/"));function We(n,t){let[e,o]=[0,n.length];for(;e<o;){let r=e+o>>1;n[r]<t?e=r+1:o=r}return e}function qe(n,t){if(!n.items)return n.item===t||!!n.hosted?.includes(t);let e=We(n.items,t);return e%2===1||n.items[e]===t}function lt(n,t){let e=n.item===void 0?[]:[n.item,...n.hosted??[]],o=n.items??e.flatMap(i=>[i,i]),r=[];for(let i=0;i<o.length;i+=2)r.push([We(t,o[i]),We(t,o[i+1]+1)]);return r}var bo=3e3,ye=class extends Map{constructor(e,o){super();this.app=e;this.graphs=o}app;graphs;add(e){for(let[o,r]of Object.entries(e))this.has(o)||this.set(o,r)}async fetchSome(e,o){this.add(await this.app.ask("scenes",{...this.graphs,keys:e.slice(0,bo),seconds:o}))}async fetch(e){let o=[...e];for(;;){if(o=o.filter(r=>!this.has(r)),!o.length)return;await this.fetchSome(o,1)}}inside(e){return this.get(e)?.boxes.flatMap(o=>o.group??[])??[]}async pathTo(e){let o=[];for(let r="";;o.push(r)){await this.fetch([r]);let i=this.get(r)?.boxes.find(s=>qe(s,e));if(!i)return null;if(i.group===void 0||i.item===e||i.hosted?.includes(e))return o;r=i.group}}};var we=class{constructor(t,e,o="sum"){this.items=t;this.amounts=e;this.combine=o}items;amounts;combine;known=new WeakMap;of(t){let e=this.known.get(t);if(e===void 0){e=null;for(let[o,r]of lt(t,this.items))for(let i=o;i<r;i++){let s=this.amounts?.[i]??1;e=e===null?s:this.combine==="sum"?e+s:Math.max(e,s)}this.known.set(t,e)}return e}},Me=class extends we{constructor(e){super(Float64Array.from(new Set([...e.nodes??[],...(e.values??[]).map(st)])).sort());this.lit=e;this.values=new Set(e.values)}lit;values},re=["#fdf2c5","#fbd786","#f6ad55","#e87f3f","#c9533f","#9a3350","#63215a"],ke=class extends we{constructor(e){super(e.nodes,e.amounts,e.combine);this.overlay=e;let{amounts:o,combine:r}=e,i=o.reduce((d,l)=>Math.max(d,l),o[0]??0);this.total=r==="sum"?o.reduce((d,l)=>d+l,0):i;let s=o.filter(d=>d>0),c=o.reduce((d,l)=>Math.min(d,l),i),a=s.reduce((d,l)=>Math.min(d,l),i);this.high=r==="sum"&&s.length?s.reduce((d,l)=>d+l):i,this.logarithmic=c>=0&&this.high>100*a,this.low=this.logarithmic?Math.max(a,this.high/1e5):c}overlay;total;low;high;logarithmic;level(e){let o=i=>this.logarithmic?Math.log(Math.max(i,this.low)):i,r=(o(e)-o(this.low))/(o(this.high)-o(this.low)||1);return Math.max(0,Math.min(re.length-1,Math.floor(r*re.length)))}};var j=`600 ${T.title}px ${de}`,C=`${T.small}px ${de}`,ue=`600 ${T.small}px ${de}`,xo=2e4,ct=new Map,Ke=null;function H(n,t){let e=ct.get(t)??new Map,o=e.get(n);return o===void 0&&(Ke??=document.createElement("canvas").getContext("2d"),e.size>xo&&e.clear(),Ke.font=t,o=Ke.measureText(n).width,ct.set(t,e.set(n,o))),o}function F(n,t,e){let o=H(n,t);if(o<=e)return n;let r=Math.floor(n.length*e/o)-1;return r<2?"":`${n.slice(0,r)}\u2026`}function dt(n,t,e){let o=n;for(let r of[8,5,3]){if(H(o,t)<=e)break;o=n.replace(/[A-Za-z_][\w.]*/g,i=>i.length>r+1&&i!=="scalar"?`${i.slice(0,r)}\u2026`:i)}return F(o,t,e)}var me=.3,pe=.5,vo=.16,yo={added:"+",removed:"\u2212",changed:"~"},wo=.28,Ze=n=>n.kind==="group"?T.groupHeader:n.kind==="op"?T.header:T.pill,Ue=(n,t)=>n.rows?.filter(e=>I(t,e.sides))??[],Se=class{constructor(t,e,o){this.ctx=t;this.look=e;this.zoom=o;t.textBaseline="middle"}ctx;look;zoom;font="";text(t,e,o,r,i,s=!1){let{ctx:c}=this;r!==this.font&&(c.font=this.font=r),c.fillStyle=i,c.fillText(t,e,o);let a=H(t,r);return s&&c.fillRect(e,o-.5,a,1),a}shape({x:t,y:e,w:o,h:r},i,s,c,a=1){let{ctx:d}=this;d.beginPath(),d.roundRect(t,e,o,r,i),s&&(d.fillStyle=s,d.fill()),c&&(d.strokeStyle=c,d.lineWidth=a,d.stroke())}isFaded(t){let{light:e,dimShapes:o}=this.look;return e?.lit.dim?!t.values&&!e.of(t):o&&t.category==="shape"}header(t){let{colours:e,heat:o}=this.look;if(o){let i=o.of(t);if(i===null)return[e.card,e.muted];let s=o.level(i);return[re[s],s>3?"#ffffff":"#1c2430"]}if(t.kind==="terminal")return[e.ink,e.paper];if(!t.category)return[e.group,e.ink];let r=K(t.category);return je(t.category)?[r,"#ffffff"]:[oe(r,e.card,.22),e.ink]}flat(t){let{colours:e,mode:o,light:r,heat:i}=this.look;return r?.of(t)?e.lit:t.problems?e.problem:o==="diff"&&t.mark?e[t.mark]:i?.of(t)!=null?this.header(t)[0]:t.category&&!i?K(t.category):e.border}closed(t){let{ctx:e,look:o,zoom:r}=this,{box:i,x:s,y:c,w:a,h:d}=t,{colours:l}=o,u=o.mode==="diff"&&(i.mark==="removed"||i.sides===1);if(e.globalAlpha=this.isFaded(i)?wo:u?.55:1,r<me)e.fillStyle=i.values?l.border:this.flat(i),e.fillRect(s,c,a,d);else if(i.values){this.shape(t,d/2,l.paper,l.border);let m=F(i.title,C,a-8);r>=pe&&this.text(m,s+(a-H(m,C))/2,c+d/2+.5,C,l.muted)}else this.card(t,u);e.globalAlpha=1,(r>=vo||i===o.selected)&&this.decorate(t)}card(t,e){let{look:o}=this,{box:r,x:i,y:s,w:c}=t,{colours:a}=o,[d,l]=this.header(r),u=Ze(r),m=r.kind==="terminal"?u/2:r.kind==="group"?8:5,h=r.kind==="terminal"||je(r.category),f=r.category?oe(K(r.category),a.card,.7):a.border,g=o.heat?a.border:h?d:f;for(let A of r.stacked?[6,3]:[])this.shape({...t,x:i+A,y:s+A},m,a.group,g);r.rows?(this.shape(t,m,a.card,g),this.shape({x:i+.5,y:s+.5,w:c-1,h:u-.5},[m-.5,m-.5,0,0],d)):this.shape(t,m,d,g);let[b,x]=[i+T.inset,c-2*T.inset],y=oe(l,d,.7),v=this.zoom>=pe,S=o.mode==="before"&&r.was||r.title;if(r.kind==="group"){let A=L(r.count??0),$=H(A,C);this.chevron(b+3,s+13,!1,y),this.text(F(S,j,x-14-$),b+12,s+13.5,j,l,e),v&&(this.text(A,b+x-$,s+13.5,C,y),this.text(F(r.sub??"",C,x),b,s+29,C,y))}else{let A=F(S,j,x+8),$=x-H(A,j),z=F(r.sub??"",C,$-4);this.text(A,b+(z||r.rows?0:$/2),s+u/2+.5,j,l,e),z&&v&&this.text(z,b+x-H(z,C),s+u/2+1,C,y)}if(v)for(let[A,$]of Ue(r,o.mode).entries())this.row(r,$,b,s+u+2+(A+.5)*T.row,x)}row(t,e,o,r,i){let{colours:s,mode:c,variables:a,hotValues:d,light:l}=this.look,u=c==="diff"?e.sides:void 0,m=u===1?s.removed:u===2?s.added:void 0;if(e.value!==void 0&&(d.includes(e.value)||l?.values.has(e.value))){let v=d.includes(e.value)?s.accent:s.lit;this.shape({x:o-5,y:r-7,w:i+10,h:14},3,oe(v,s.card,.22))}if(e.kind==="stub"){let v=F(`\u21B3 ${e.text}`,C,i+4);this.text(v,o,r,C,m??s.accent,u===1);return}let h=(u===2?"+":"")+e.name,f=this.text(h,o,r,C,m??s.muted,u===1),g=e.kind==="variable",b=g?ue:C,x=F(g?a[t.variable?.[0]??""]??"":e.text,b,i-f-4),y=m??(g?oe(K("state"),s.ink,.7):s.ink);this.text(x,o+i-H(x,b),r,b,y,u===1)}chevron(t,e,o,r){let{ctx:i}=this;i.beginPath(),o?i.moveTo(t-3.5,e-1.5):i.moveTo(t-2,e-3.5),i.lineTo(o?t:t+1.5,o?e+2:e),i.lineTo(o?t+3.5:t-2,o?e-1.5:e+3.5),i.strokeStyle=r,i.lineWidth=1.5,i.stroke()}decorate(t){let{ctx:e,look:o,zoom:r}=this,{box:i,x:s,y:c,w:a,h:d,inner:l}=t,{colours:u}=o,m=(x,y,v)=>{let S=(i.kind==="terminal"||i.values?12:i.kind==="group"?8:5)+x;this.shape({x:s-x,y:c-x,w:a+2*x,h:d+2*x},S,void 0,y,v)},h=[];if(o.mode==="diff"&&i.mark&&(e.setLineDash(i.mark==="removed"&&!l?[4,3]:[]),m(1.5,u[i.mark],1.6),e.setLineDash([]),h.push([yo[i.mark],u[i.mark]])),o.mode==="diff"&&i.changes&&!l){let x=["added","removed","changed","refined"];for(let[y,v]of i.changes.entries())v&&h.push([`${"+\u2212~\u25C6"[y]}${L(v)}`,u[x[y]]])}i.problems&&o.mode!=="before"&&(!l||i.item!==void 0)&&(l||m(1.5,u.problem,1.6),h.push([i.kind==="group"?`! ${L(i.problems)}`:"!",u.problem]));let f=l?null:o.light?.of(i);f&&(m(3,u.lit,3),i.kind==="group"&&h.push([L(f),u.lit,"#1c2430"]));let g=l?null:o.heat?.of(i);g!=null&&h.push([G(g,o.heat?.overlay.unit),u.ink]),i===o.selected?m(3,u.accent,Math.max(2,1.5/r)):i===o.hovered&&m(l?0:1,u.accent,1.2);let b=s+a+5;for(let[x,y,v]of r>=me?h.reverse():[]){let S=Math.max(14,H(x,ue)+8);b-=S,this.shape({x:b,y:c-9,w:S,h:14},7,y,u.paper),this.text(x,b+(S-H(x,ue))/2,c-1.5,ue,v??u.paper),b-=2}}};var ko=14,ut=.07,D=(n,t)=>n.x<t.x+t.w&&t.x<n.x+n.w&&n.y<t.y+t.h&&t.y<n.y+n.h,ie=class extends Se{constructor(e,o,r,i){super(e,o,r.zoom);this.camera=r;this.density=i}camera;density;paint(e,o){let{ctx:r}=this;r.resetTransform(),r.fillStyle=this.look.colours.paper,r.fillRect(0,0,r.canvas.width,r.canvas.height),this.scene(e,0,0,0),this.zoom>=ut&&this.variableLinks(o)}thumbnail(e,o,r,i=0,s=0){let{ctx:c,look:a}=this;for(let{box:d,inner:l,...u}of e.boxes){if(d.values||!I(a.mode,d.sides))continue;let[m,h,f,g]=[i+u.x*o,s+u.y*r,u.w*o,u.h*r],b=l&&Math.min(f,g)>6;c.fillStyle=b?`${a.colours.border}30`:this.flat(d),c.fillRect(m,h,Math.max(f,1),Math.max(g*(l&&!b?.8:1),.7)),b&&this.thumbnail(l,o,r,m,h)}}moveTo(e,o){let{ctx:r,camera:i,density:s,zoom:c}=this,[a,d,l]=[i.x+e*c,i.y+o*c,c*s];r.setTransform(l,0,0,l,a*s,d*s);let u=16+4/c,[m,h]=[r.canvas.width/l+2*u,r.canvas.height/l+2*u];return{x:-a/c-u,y:-d/c-u,w:m,h}}scene(e,o,r,i){let{ctx:s,look:c,zoom:a}=this,d=this.moveTo(o,r),l=e.boxes.filter(h=>D(h,d)&&I(c.mode,h.box.sides)),u=h=>h.inner&&Math.min(h.w,h.h)*a>=ko,m=l.filter(u);for(let h of m)this.frame(h,d,this.ground(i+1));if(a>=ut&&this.wires(e,d),a>=pe)for(let h of e.labels)this.label(h,e,d,this.ground(i));for(let h of l)h.inner?u(h)||(s.fillStyle=this.flat(h.box),s.fillRect(h.x,h.y,Math.max(h.w,2/a),Math.max(h.h,1/a))):this.closed(h);for(let h of m)this.scene(h.inner,o+h.x,r+h.y,i+1);m.length&&this.moveTo(o,r);for(let h of m)this.frameTitle(h,d)}ground(e){return e%2?this.look.colours.frame:this.look.colours.paper}frame(e,o,r){let{zoom:i}=this,{colours:s}=this.look,[c,a]=[Math.max(e.x,o.x),Math.max(e.y,o.y)],d=Math.min(e.x+e.w,o.x+o.w)-c,l=Math.min(e.y+e.h,o.y+o.h)-a,u=e.box.category?K(e.box.category):s.border;this.shape({x:c,y:a,w:d,h:l},8,r,u,Math.max(1,.6/i))}frameTitle(e,o){let{ctx:r,zoom:i}=this,{box:s,x:c,y:a,w:d,h:l}=e,{colours:u}=this.look;if(i>=pe)this.chevron(c+14,a+T.frameHeader/2,!0,u.muted),this.text(F(s.title,j,d-30),c+24,a+T.frameHeader/2+.5,j,u.ink);else if(l*i>90&&d*i>44&&a>o.y){let m=.85/i,h=F(s.title,j,d/m-8),f=r.getTransform();r.translate(c,a),r.scale(m,m),this.shape({x:0,y:-7,w:H(h,j)+8,h:15},3,u.group),this.text(h,4,1,j,u.ink),r.setTransform(f)}l*i<2e4&&this.decorate(e)}wires(e,o){let{ctx:r,look:i,zoom:s}=this,c=new Map;for(let a of e.wires){if(!I(i.mode,a.sides))continue;let d=this.wireStyle(a,e),l=c.get(d);l?l.push(a):c.set(d,[a])}for(let[a,d]of[...c].sort()){let[l,u,m]=a.split(" ");r.strokeStyle=r.fillStyle=u,r.globalAlpha=l==="0"?.25:1,r.lineWidth=l==="3"?Math.max(2.2,1.5/s):Math.max(1,.5/s),r.setLineDash(m&&s>=me?[Number(m),3]:[]),r.beginPath();for(let h of d)this.trace(h.points,o);if(r.stroke(),!(s<me))for(let{points:h,reader:f}of d){let[g,b]=h.slice(-2);!e.boxes[f].inner&&D({x:g,y:b,w:1,h:1},o)&&this.arrow(g,b,i.sideways)}}r.globalAlpha=1,r.setLineDash([])}wireStyle({net:e,reader:o,sides:r},i){let{colours:s,mode:c,selected:a,hotValues:d,light:l}=this.look,[u,m]=[i.boxes[e.source].box,i.boxes[o].box],h=c==="diff"?r:0,f=h===1?"4":e.values[0]===-1?"1.5":"";return a&&!a.group&&(u===a||m===a)||d.some(b=>e.values.includes(b))?`3 ${s.accent} ${f}`:l?.values.size&&e.values.some(b=>l.values.has(b))?`3 ${s.lit} ${f}`:this.isFaded(u)||this.isFaded(m)?`0 ${s.edge} ${f}`:h===1||h===2?`2 ${h===2?s.added:s.removed} ${f}`:c==="diff"&&e.was!==void 0?`2 ${s.refined} `:`1 ${s.edge} ${f}`}trace(e,o){let{ctx:r}=this,[i,s]=[o.x+o.w,o.y+o.h];for(let c=2;c<e.length;c+=2){let[a,d,l,u]=[e[c-2],e[c-1],e[c],e[c+1]];if(!(Math.max(a,l)<o.x||Math.min(a,l)>i)&&!(Math.max(d,u)<o.y||Math.min(d,u)>s||a===l&&d===u)){if(a===l||d===u){r.moveTo(Math.min(Math.max(a,o.x),i),Math.min(Math.max(d,o.y),s)),r.lineTo(Math.min(Math.max(l,o.x),i),Math.min(Math.max(u,o.y),s));continue}r.moveTo(a,d),this.look.sideways?r.bezierCurveTo(l-(l-a)*.3,d,a+(l-a)*.3,u,l-5,u):r.bezierCurveTo(a,u-(u-d)*.3,l,d+(u-d)*.2,l,u-5),r.lineTo(l,u)}}}arrow(e,o,r,i=1){let{ctx:s}=this,c=5.5*i;s.beginPath(),s.moveTo(e,o),s.lineTo(e-(r?c:3),o-(r?3:c)),s.lineTo(e-(r?c:-3),o-(r?-3:c)),s.fill()}label({net:e,x:o,y:r,room:i,left:s},c,a,d){let{ctx:l,look:u}=this,{colours:m,mode:h,sideways:f}=u,g=c.boxes[e.source].box;if(!(e.stubs?I(h,g.sides):e.sides.some(v=>I(h,v)))||!D({x:o-i,y:r-24,w:2*i,h:48},a))return;l.globalAlpha=this.isFaded(g)?.3:1,e.stubs&&!e.readers.length&&(l.fillStyle=m.accent,l.fillRect(o-(f?0:.5),r-(f?.5:0),f?12:1,f?1:12),this.arrow(o+(f?16:0),r+(f?0:16),f));let x=[];h==="diff"&&e.was!==void 0?(e.was&&x.push([e.was,m.muted,!0]),x.push([`\u25C6 ${e.label||"?"}`,m.refined])):x.push([h==="before"?e.was??e.label:e.label,m.muted]),e.stubs&&x.length===1&&x.push([`\u21B3 ${L(e.stubs)}`,m.accent]);let y=f?r-7:r+(g.stacked?13:9);for(let[v,S,A]of x){let $=dt(v,C,i);if(!$)continue;l.fillStyle=d;let z=H($,C),Q=s?o-5-z:o+5;l.fillRect(Q-1,y-5,z+2,10),this.text($,Q,y,C,S,A),y+=f?15:11}l.globalAlpha=1}variableLinks(e){let{ctx:o,look:r}=this,i=new Map(e.flatMap(s=>s.box.variable?.[1]?[]:[[s.box.variable?.[0],s]]));for(let s of e){let c=s.box.variable?.[1]&&i.get(s.box.variable[0]);if(!c||!I(r.mode,s.box.sides))continue;let a=this.moveTo(c.x,c.y),[d,l]=[s.x-c.x,s.y-c.y],u={x:Math.min(0,d)-80,y:Math.min(0,l),w:Math.abs(d)+400,h:Math.abs(l)+60};if(!D(u,a))continue;let m=d+s.w/2>=c.w/2?1:-1,[h,f]=m>0?[d+s.w,c.w]:[d,0],g=(m>0?Math.max(h,f):Math.min(h,f))+m*56;o.strokeStyle=o.fillStyle=K("state"),o.lineWidth=Math.max(1.3,.6/this.zoom),o.setLineDash([5,4]),o.beginPath(),o.moveTo(h,l+T.header/2),o.bezierCurveTo(g,l+T.header/2,g,T.header/2,f+m*4,T.header/2),o.stroke(),o.setLineDash([]),this.arrow(f,T.header/2,!0,-m)}}};var So={x:0,y:0},ht=(n,t)=>({...n,x:n.x+t.x,y:n.y+t.y}),R=({x:n,y:t,w:e,h:o})=>[n+e/2,t+o/2];function X(n,t){let e=n.boxes.filter(t);for(let o of e)for(let r of o.inner?.boxes??[])t(ht(r,o))&&e.push(ht(r,o));return e}function Pe(n,t){let e=X(n,({box:o})=>qe(o,t));return e.find(({box:o,inner:r})=>!r||o.item===t)??e.at(-1)}function se(n,t){return X(n,({box:e})=>!!e.group&&`${t}/`.startsWith(`${e.group}/`)).at(-1)}function Ye(n,t){return t.group?se(n,t.group):t.item===void 0?void 0:Pe(n,t.item)}function fe(n,t,[e,o]=R(t)){let r=i=>Math.hypot(R(i)[0]-e,R(i)[1]-o);return X(n,i=>D(i,t)).filter(({box:i,inner:s})=>!s&&!i.values).sort((i,s)=>r(i)-r(s))}function Te(n,t,e,o,r){let i=X(n,b=>D(b,{x:t,y:e,w:0,h:0})&&I(r,b.box.sides)),s=i.filter(({inner:b})=>b),c=i.find(({inner:b})=>!b);if(c){let b=Math.floor((e-c.y-Ze(c.box)-2)/T.row);return{around:s,box:c,row:Ue(c.box,r)[b]}}let a=s.at(-1);if(a&&e-a.y<Math.max(T.frameHeader,3*o))return{around:s,box:a};let d=a??So,{wires:l,labels:u}=a?.inner??n,[m,h]=[t-d.x,e-d.y],f=l.find(b=>I(r,b.sides)&&Po(b,m,h,o)),g=u.find(b=>{let x=Math.min(b.room,ne(b.net));return D({x:b.x-(b.left?x:0),y:b.y,w:x,h:24},{x:m,y:h,w:0,h:0})});return{around:s,net:(f??g)?.net}}function Po({points:n},t,e,o){for(let r=2;r<n.length;r+=2){let[i,s]=[n[r-2],n[r-1]],[c,a]=[n[r]-i,n[r+1]-s],d=Math.max(0,Math.min(1,((t-i)*c+(e-s)*a)/(c*c+a*a||1)));if(Math.hypot(i+d*c-t,s+d*a-e)<=o+(c&&a?4:0))return!0}return!1}var Ee=20,To=220,Eo=160,Ao=4,mt=()=>matchMedia("(prefers-reduced-motion: reduce)").matches,Ae=class{constructor(t){this.changed=t}changed;canvas=p("canvas.graph",{role:"img","aria-label":"Graph"});ghost=p("canvas.ghost",{width:0,height:0});x=0;y=0;zoom=1;width=0;height=0;moved=!1;extent={w:1,h:1};flights=0;get area(){let{x:t,y:e,zoom:o}=this;return{x:-t/o,y:-e/o,w:this.width/o,h:this.height/o}}toGraph(t,e){return[(t-this.x)/this.zoom,(e-this.y)/this.zoom]}fitting({w:t,h:e}){return Math.min((this.width-2*Ee)/t,(this.height-2*Ee)/e)}framing(t,e,o,r=!1){let i=Math.max(e,Math.min(o,this.fitting(t))),s=(c,a,d,l)=>(l&&a*i>d-2*Ee?1.5*Ee:(d-a*i)/2)-c*i;return{x:s(t.x,t.w,this.width,r),y:s(t.y,t.h,this.height,!r),zoom:i}}set({x:t,y:e,zoom:o}){this.flights++,Object.assign(this,{x:t,y:e,zoom:o,moved:!0}),this.changed()}pan(t,e){this.set({x:this.x+t,y:this.y+e,zoom:this.zoom})}zoomBy(t,e=this.width/2,o=this.height/2){let r=Math.min(this.zoom,.2,this.fitting(this.extent)/2),i=Math.max(r,Math.min(Ao,this.zoom*t)),[s,c]=this.toGraph(e,o);this.set({x:e-s*i,y:o-c*i,zoom:i})}async fly(t){let[e,o]=[{x:this.x,y:this.y,zoom:this.zoom},performance.now()];for(let r=0;r<1;){r=mt()?1:Math.min(1,(performance.now()-o+16)/To);let i=(c,a)=>a+(c-a)*(1-r)**3;this.set({x:i(e.x,t.x),y:i(e.y,t.y),zoom:i(e.zoom,t.zoom)});let s=this.flights;if(await new Promise(requestAnimationFrame),s!==this.flights)return}}crossfade(){let{canvas:t,ghost:e}=this;if(!(mt()||!t.width||!t.height)){Object.assign(e,{width:t.width,height:t.height}),e.getContext("2d")?.drawImage(t,0,0);for(let o of e.getAnimations())o.cancel();e.animate({opacity:[.8,0]},{duration:Eo,easing:"ease-out"}).onfinish=()=>{e.width=0}}}};var pt=.72,Lo=8,$o=12,Oo=6e4,Co=600,Ro=1500,Le=class{constructor(t){this.app=t;this.scenes=this.wantedScenes(),this.queue=new Promise(e=>{let o=new ResizeObserver(([{contentRect:r}])=>{!r.width||!r.height||(this.resize(r.width,r.height),e(void 0))});o.observe(this.viewport.canvas),t.on("close",()=>o.disconnect())}),t.on("close",()=>clearTimeout(this.fetchAheadDue)),t.on("frame",()=>this.showFrame()),t.on("look",()=>this.repaint()),t.on("reveal",e=>this.reveal(e)),t.on("select",()=>{this.cursor=null,this.repaint()}),this.showFrame()}app;viewport=new Ae(()=>this.repaint());afterPaint=[];root=null;sideways=!1;dimShapes=!1;heat=null;variables={};hovered={};cursor=null;variableEnds=[];scenes;frames=new Map;open=new Set;allOpen=!1;placed=new Map;light=null;shownStep=0;queue;repaintDue=0;fetchAheadDue=0;change(t){clearTimeout(this.fetchAheadDue),this.queue=this.app.busy(this.queue.then(t));let e=this.queue;return e.then(()=>{this.queue===e&&(this.fetchAheadDue=setTimeout(()=>this.fetchAhead(e),Co))}),e}wantedScenes(){let{before:t,after:e}=this.app,o=`${t} ${e}`,r=this.frames.get(o)??new ye(this.app,{before:t,after:e});return this.frames.delete(o),this.frames.set(o,r),this.frames.size>Lo&&this.frames.delete([...this.frames.keys()][0]),r}showFrame(){this.change(async()=>{let[t,e,{region:o}]=[this.wantedScenes(),this.app.history.index,this.app],r=!this.root||o&&t!==this.scenes;if(r){let c=await this.app.ask("opening",t.graphs);t.add(c);for(let a of Object.keys(c))this.open.add(a);this.viewport.moved=!1}await t.fetch(["",...this.open]),this.allOpen&&await this.openEverything(t);let i=r?[]:this.anchors(),s=i[0]?.box;s?.item!==void 0&&!s.group&&await this.openAround(t,s.item),t!==this.scenes&&this.placed.clear(),[this.scenes,this.shownStep]=[t,e],this.rearrange(this.viewport.moved||this.selectedBox()?i:[])})}anchors(){if(!this.root)return[];let{area:t}=this.viewport,e=this.selectedBox(),o=fe(this.root,t).slice(0,40),r=o.filter(({box:i})=>i.mark!=="removed");return[...e&&D(e,t)?[e]:[],...r,...o]}rearrange(t){let{viewport:e}=this;this.root&&e.crossfade();let o=this.place("");this.root=e.extent=o,this.variableEnds=X(o,({box:s,inner:c})=>!!(c||s.variable)).filter(({inner:s})=>!s);let r=t.find(s=>Ye(o,s.box)),i=r&&Ye(o,r.box);if(r&&i){let[s,c]=this.sideways?[r.x-i.x,R(r)[1]-R(i)[1]]:[R(r)[0]-R(i)[0],r.y-i.y];e.pan(s*e.zoom,c*e.zoom)}else this.toStart();this.paint()}place(t,e){let o=this.placed.get(t);if(!o){let r=this.scenes.get(t),i=r.boxes.map(s=>s.group&&this.open.has(s.group)&&this.scenes.get(s.group)?this.place(s.group,s):void 0);o=it(r,i,this.sideways,e),this.placed.set(t,o)}return o}setOpen(t,e){if(this.open.has(t)!==e){e?this.open.add(t):this.open.delete(t);for(let o=t;o;)o=at(o),this.placed.delete(o)}}async openAround(t,e){for(let o of await t.pathTo(e)??[])this.setOpen(o,!0)}async openEverything(t){for(let e=[""];e.length&&this.open.size<Oo;){await t.fetch(e);for(let o of e)this.setOpen(o,!0);e=e.flatMap(o=>t.inside(o))}}async fetchAhead(t){let{scenes:e}=this;for(;this.app.live&&this.queue===t&&this.app.root.isConnected;){let r=(e.size<Ro?[...e.keys()]:[]).flatMap(i=>e.inside(i)).filter(i=>!e.has(i));if(!r.length||this.app.root.ariaBusy==="true"||await e.fetchSome(r,.03).catch(()=>!0))return}}toggle(t){this.change(async()=>{let e=!this.open.has(t);e?await this.scenes.fetch([t,...[...this.open].filter(i=>i.startsWith(`${t}/`))]):this.allOpen=!1;let o=this.root&&se(this.root,t);this.setOpen(t,e),this.rearrange(o?[o]:[]);let r=se(this.root,t);r&&await this.bringIntoView(r)})}expandAll(){this.change(async()=>{this.allOpen=!0,await this.openEverything(this.scenes),this.rearrange(this.viewport.moved?this.anchors():[])})}collapseAll(){this.change(()=>{[this.open,this.allOpen]=[new Set,!1],this.placed.clear(),this.rearrange([])})}turn(){this.change(()=>{let t=this.selectedBox()?this.anchors():[];this.sideways=!this.sideways,this.placed.clear(),this.rearrange(t)})}fit(t=""){this.change(async()=>{let e=this.root&&(t?se(this.root,t):{x:0,y:0,...this.viewport.extent});e&&await this.viewport.fly(this.viewport.framing(e,0,1.2))})}toStart(){let{viewport:t,root:e,sideways:o}=this;if(!e)return;let r=t.framing({x:0,y:0,w:e.w,h:e.h},pt,1.15,o);t.set(r);let{area:i}=t;if(o?e.h>i.h:e.w>i.w){let s=o?{...i,y:0,h:e.h}:{...i,x:0,w:e.w},c=fe(e,s).map(m=>R(m)[o?1:0]),[a,d]=o?[i.h,e.h]:[i.w,e.w],l=c.sort((m,h)=>m-h)[c.length>>1]??d/2,u=(d/2-Math.max(a/2,Math.min(d-a/2,l)))*r.zoom;t.pan(o?0:u,o?u:0)}t.moved=!1}async bringIntoView(t){let{viewport:e}=this,{area:o,zoom:r}=e,i=36/r,s=(d,l,u,m,h)=>{let[f,g]=[u+i-d,u+m-i-d-l];return l>m-2*i?h?f:0:f>0?f:Math.min(g,0)},c=s(t.x,t.w,o.x,o.w,this.sideways)*r,a=s(t.y,t.h,o.y,o.h,!this.sideways)*r;(c||a)&&await e.fly({x:e.x+c,y:e.y+a,zoom:r})}reveal(t){this.change(async()=>{let o=(await Promise.all(t.slice(0,$o).map(m=>this.itemOf(m)))).filter(m=>m!==void 0);for(let m of o)await this.openAround(this.scenes,m);this.placed.has("")||this.rearrange(this.anchors());let r=o.flatMap(m=>Pe(this.root,m)??[]);if(!r.length)return;let{viewport:i}=this,[s,c]=[Math.min(...r.map(m=>m.x)),Math.min(...r.map(m=>m.y))],a=Math.max(...r.map(m=>m.x+m.w))-s,d=Math.max(...r.map(m=>m.y+m.h))-c,l=i.fitting({w:a,h:d})>.4?{x:s,y:c,w:a,h:d}:r[0],u=i.zoom<pt?1:i.zoom;u===i.zoom&&D(l,i.area)&&i.fitting(l)>u?await this.bringIntoView(l):await i.fly(i.framing(l,.4,u,this.sideways))})}async itemOf(t){if("node"in t)return t.node;for(let e of[this.app.after,this.app.before]){let o=await this.app.ask("value_details",{graph:e,...t});if(o)return o.item??void 0}}selectedBox(){let{root:t,cursor:e}=this,{selection:o}=this.app;return t?e?se(t,e):o&&"node"in o?Pe(t,o.node):t.boxes.filter(({box:i})=>i.kind==="terminal").find(({box:i})=>JSON.stringify(te(i.item??0))===JSON.stringify(o)):void 0}resize(t,e){let{viewport:o}=this,[r,i]=[(t-o.width)/2,o.moved];Object.assign(o,{width:t,height:e}),!i&&!this.app.selection?this.toStart():o.pan(r,0),this.paint()}repaint(){this.repaintDue||=requestAnimationFrame(()=>this.paint())}get look(){let{app:t,hovered:e}=this;t.lit!==(this.light?.lit??null)&&(this.light=t.lit&&new Me(t.lit));let o=t.selection&&"value"in t.selection?[t.selection.value]:[];return{colours:Fe(t),mode:t.mode,sideways:this.sideways,dimShapes:this.dimShapes,light:this.light,heat:this.heat,variables:this.variables,selected:this.selectedBox()?.box??null,hovered:e.box??null,hotValues:[...o,...e.values?.slice(0,20)??[]].filter(r=>r>=0)}}paint(){cancelAnimationFrame(this.repaintDue),this.repaintDue=0;let{root:t,viewport:e}=this;if(!t)return;let{canvas:o}=e,[r,i]=[e.width,e.height].map(c=>Math.round(c*devicePixelRatio));(o.width!==r||o.height!==i)&&Object.assign(o,{width:r,height:i});let s=o.getContext("2d");new ie(s,this.look,e,devicePixelRatio).paint(t,this.variableEnds),this.app.root.dataset.painted!==String(this.shownStep)&&(this.app.root.dataset.painted=String(this.shownStep));for(let c of this.afterPaint)c()}};function V(n,t,e,o,r){n.action({label:t,keys:e,run:r});let i=U(t,o,r);return e.length&&(i.title=`${t} (${e[0]})`),i}function ft(n){let t=()=>n.history.steps.length-1,e=()=>n.live?n.command("run"):n.goto(t()),o=[V(n,"First step",["Home"],"M4 3v10M12 3.5v9L6 8z",()=>n.goto(0)),V(n,"Previous pass",["p",","],"M11 3.5v9L4.5 8z",()=>n.goto(n.history.index-1))],r=[V(n,"Next pass",["n","."],"M5 3.5v9L11.5 8z",()=>n.next()),V(n,"Run to the end",["End"],"M12 3v10M4 3.5v9L10 8z",e)],i=p("div.title"),s=()=>{let{index:c,steps:a,upcoming:d,format:l}=n.history;for(let h of o)h.ariaDisabled=String(!c);for(let h of r)h.ariaDisabled=String(c===t()&&!(n.live&&d.length));let{name:u,summary:m}=a[c];E(i,p("b",{},n.history.title),p("span",{},`${c?u:l} \xB7 ${m}`))};return n.on("history",s),s(),p("div.stepping",{},o,r,i)}function gt(n,t){let{viewport:e}=t;n.action({label:"Zoom in",keys:["+","="],run:()=>e.zoomBy(1.25)}),n.action({label:"Zoom out",keys:["-"],run:()=>e.zoomBy(.8)}),n.action({label:"Back to the start of the graph",keys:["0"],run:()=>t.toStart()});let o=()=>document.fullscreenElement?document.exitFullscreen():n.root.requestFullscreen();return[V(n,"Expand all",["e"],"M2.5 2.5h11v11h-11zM5.5 8h5M8 5.5v5",()=>t.expandAll()),V(n,"Collapse all",["c"],"M2.5 2.5h11v11h-11zM5.5 8h5",()=>t.collapseAll()),V(n,"Fit",["f"],"M2 5V2h3M11 2h3v3M14 11v3h-3M5 14H2v-3M6 6h4v4H6z",()=>t.fit()),V(n,"Full screen",["F"],"M9.5 2.5h4v4M13.5 2.5 9.5 6.5M6.5 13.5h-4v-4M2.5 13.5l4-4",()=>n.busy(o()))]}var No={ArrowUp:"\u2191",ArrowDown:"\u2193",ArrowLeft:"\u2190",ArrowRight:"\u2192"};function bt(n){let t=p("div.help",{role:"dialog","aria-label":"Keys",hidden:!0,onclick:()=>e()});function e(){t.hidden=!t.hidden;let r=(s,c)=>p("div",{},p("span",{},c),s.map(a=>p("kbd",{},a))),i=n.actions.flatMap(({label:s,keys:c=[]})=>{let a=c.map(d=>d.replace("Shift+","")).map(d=>No[d]??d);return c.length?r(c[0].startsWith("Shift+")?["Shift",...a]:a,s):[]});E(t,i,r(["drag","wheel"],"Pan"),r(["Ctrl+wheel","pinch"],"Zoom"))}return n.action({label:"Clear, then leave",keys:["Escape"],run(){t.hidden?n.lit?n.light(null):n.selection?n.select(null):n.root.blur():e()}}),n.root.addEventListener("keydown",r=>{if(r.ctrlKey||r.metaKey||r.altKey||r.defaultPrevented)return;let i=r.target,s=(r.shiftKey&&r.key.length>1?"Shift+":"")+r.key;if(i.matches("input, textarea, select")){s==="Escape"&&n.root.focus({preventScroll:!0});return}if(i!==n.root&&(s==="Enter"||s===" "))return;let c=n.actions.find(({keys:a})=>a?.includes(s));c&&(r.preventDefault(),r.stopPropagation(),c.run(s))}),[t,V(n,"Help",["?"],"M5.7 6a2.3 2.3 0 1 1 3.5 2c-.8.5-1.2.9-1.2 1.8M8 12.4v.1",e)]}function $e(n,t,e,o){let r=p("div",{role:"menu",hidden:!0}),i=U(t,e,()=>{r.hidden=!r.hidden;let c=({label:a,checked:d,run:l})=>p("button",{role:d===void 0?"menuitem":"menuitemcheckbox","aria-checked":d,"aria-label":a,onclick:()=>{n.root.focus({preventScroll:!0}),l()}},a);E(r,o().map(c))});i.ariaHasPopup="menu";let s=p("div.menu",{},i,r);return n.root.addEventListener("focusin",({target:c})=>{s.contains(c)||(r.hidden=!0)}),s}function xt(n,t){let e=n.action({label:"Left to right",keys:["l"],run:()=>t.turn()}),o=n.action({label:"Dim shape arithmetic",keys:["m"],run(){t.dimShapes=!t.dimShapes,t.repaint()}});return $e(n,"View options","M2 5h6M12 5h2M2 11h2M8 11h6M10 3v4M6 9v4",()=>[{...e,checked:t.sideways},{...o,checked:t.dimShapes}])}var Bo={".html":"Interactive page (HTML)",".svg":"Picture (SVG)",".png":"Picture (PNG)",".dot":"Graphviz (DOT)"};function vt(n,t){async function e(o){let r=n.mode==="after"?n.after:n.before,i=n.mode==="before"?n.before:n.after,s={suffix:o,before:r,after:i,opened:[...t.open],theme:n.root.dataset.theme},c=URL.createObjectURL(xe(await n.ask("download",s)));p("a",{href:c,download:n.history.title.replace(/\.\w+$/,"")+o}).click(),setTimeout(()=>URL.revokeObjectURL(c),6e4)}return $e(n,"Export","M8 2v8M5 7l3 3 3-3M2.5 11v2.5h11V11",()=>Object.entries(Bo).map(([o,r])=>({label:r,run:()=>n.busy(e(o))})))}var yt={parameters:"Parameters",flops:"FLOPs",activations:"Activation size"};function wt(n,t){let e=p("div.legend",{hidden:!0,role:"group","aria-label":"Legend"}),o=null,r={};function i(d){let l=d&&new ke(d);if(t.heat=l,t.repaint(),e.hidden=!l,!l)return;let{title:u,unit:m,combine:h,unknown:f}=l.overlay,g=([b,x])=>{let y=p("input",{type:"number",min:0,value:x,disabled:!n.live});return y.onchange=()=>{r={...l.overlay.sizes,[b]:Math.max(0,Math.round(y.valueAsNumber)||0)},s(o)},p("label",{},p("span.muted",{},b),y)};E(e,p("div",{},p("b",{},`${u}: ${G(l.total,m)}${h==="max"?" at most":""}`),U("No overlay",ce,()=>s(null))),p("div.ramp",{},re.map(b=>p("i",{style:`background: ${b}`}))),p("div.muted",{},p("span",{},G(l.low,m)),l.logarithmic&&p("span",{},"log"),p("span",{},G(l.high,m))),Object.entries(l.overlay.sizes).map(g),f>0&&p("small",{},`Not measured: ${W(f,"node")}`))}async function s(d){o=d;let l={graph:n.after,kind:o,sizes:Object.entries(r)},u=o&&await n.busy(n.ask("overlay",l));u||(r={}),o===d&&i(u||null)}n.on("frame",()=>o&&s(o)),n.onKernel("overlay",d=>{[o,r]=[d.kind??null,d.kind?d.sizes:{}],d.nodes?i(d):s(o)});let c=[...Object.keys(yt),null];return n.action({label:"Next overlay",keys:["o"],run:()=>s(c[(c.indexOf(o)+1)%c.length])}),[$e(n,"Overlay","M8 2l6 3.5L8 9 2 5.5zM2 9.5 8 13l6-3.5",()=>Object.entries(yt).map(([d,l])=>({label:l,checked:d===o,run:()=>s(d===o?null:d)}))),e]}var Mt=`.explorer {
  & .swatch {
    flex: none;
    align-self: center;
    width: 10px;
    height: 10px;
    border-radius: 3px;
  }
  & p.name {
    color: var(--muted);
    user-select: all;
  }
  & .port {
    display: grid;
    grid-template-columns: minmax(22px, max-content) minmax(0, 1fr);
    gap: 0 8px;
    padding: 3px 0;
    & > :nth-child(n + 2) {
      grid-column: 2;
    }
    & .name {
      color: var(--ink);
    }
  }
  & .doc {
    font-size: 11px;
    white-space: pre-wrap;
  }
}

.explorer {
  & .terminal {
    display: flex;
    flex-wrap: wrap;
    justify-content: space-between;
    padding: 1px 0;
  }
  & .op {
    display: flex;
    justify-content: space-between;
    width: 100%;
    padding: 0 5px;
    margin: 2px 0;
    border: 0;
    border-radius: 3px;
    background: linear-gradient(90deg, var(--group) var(--share), transparent 0);
    &:hover {
      color: var(--accent);
    }
  }
  & summary.more {
    margin: 2px 0;
    font-weight: 400;
    letter-spacing: 0;
    text-transform: none;
  }
  & .histogram {
    & > * {
      display: flex;
      justify-content: space-between;
    }
    & div {
      gap: 1px;
      align-items: end;
      height: 54px;
      border-bottom: 1px solid var(--border);
    }
    & i {
      flex: 1;
      background: var(--accent);
    }
  }
  & .panel pre {
    padding: 5px 7px;
    margin: 4px 0;
    overflow: auto;
    border-radius: 5px;
    background: var(--frame);
    color: inherit;
    font:
      10.5px / 1.45 ui-monospace,
      monospace;
    &.snippet {
      white-space: pre-wrap;
      user-select: all;
    }
  }
}
`;var Ho=6;function Oe(n,t=Ho){if(n.length<=t+1)return n;let e=n.slice(t,500);return[...n.slice(0,t),p("details",{},p("summary.more",{},`${L(n.length-t)} more`),e)]}async function kt(n){let t=n.after,e=await n.ask("summary",{graph:t}).catch(c=>c.message);if(typeof e=="string")return Y([e]);let o=([c,a,d])=>p("div.terminal",{},p("button.link",{onclick:()=>n.show({value:c})},a),p("code.muted",{},d)),r=Math.max(...Object.values(e.ops)),i=([c,a])=>{let d=`--share: ${100*a/r}%`;return p("button.op",{style:d,onclick:()=>n.emit("search",`op:${c}`),title:`Find every ${c}`},p("span",{},c),L(a))},s=Object.entries(e.opsets).map(([c,a])=>`${c} ${a}`.trim());return[p("h3",{},e.title,p("small",{},e.format)),...Oe(Y(e.problems),2),q([["nodes",L(e.nodes)],["parameters",G(e.parameters)],["constants",G(e.constant_bytes,"B")],["variables",e.variables>0&&L(e.variables)],["opset",s.join(", ")]]),...B("Inputs",Oe(e.inputs.map(o))),...B("Outputs",Oe(e.outputs.map(o))),...B("Ops",Oe(Object.entries(e.ops).map(i),12)),Object.keys(e.properties).length>0&&p("details",{},p("summary",{},"Properties"),q(Object.entries(e.properties)))]}function St(n,t){let[e,o]=[!1,!1],r=async()=>{e=!0;try{for(;o;)o=!1,await t().catch(i=>o||Promise.reject(i))}finally{e=!1}};return()=>{o=!0,e||n.busy(r())}}function Pt(n,t){let e=n.contains(document.activeElement)&&document.activeElement;if(t(),!e||e.isConnected)return;([...n.querySelectorAll("[data-key]")].find(i=>i.dataset.key===e.dataset.key)??n.closest(".explorer"))?.focus({preventScroll:!0})}function Je({data:n,wide:t}){if(typeof n!="string")return n;let{buffer:e}=Uint8Array.from(atob(n),o=>o.charCodeAt(0));return t?new Float64Array(e):new Float32Array(e)}function Tt(n,t,e){let{whole:o,shape:r}=n,{rows:i,columns:s,at:c}=t?.at.length===r.length?t:o.view,a=c.map((g,b)=>Math.max(Math.min(g,r[b]-1),0)),[d,l]=[i,s].map(g=>r.includes(0)?0:g===null?1:r[g]),u=({whole:g,shape:b})=>{let x=Je(g);return y=>y.some((v,S)=>v>=b[S])?0:x[y.reduce((v,S,A)=>v*g.shape[A]+S,0)]},[m,h]=[u(n),e&&u(e)],f=Array.from({length:d*l},(g,b)=>{let x=a.map((y,v)=>v===i?Math.floor(b/l):v===s?b%l:y);return h?+m(x)-+h(x):m(x)});return{...o,shape:r,view:{rows:i,columns:s,at:a,span:null},data:f,height:d,width:l,steps:[1,1]}}var zo=[43,123,228],Do=[234,88,12],Lt=[217,38,217,255],$t=[22,163,74,255],Et={rows:16,columns:6},_o={ArrowUp:[-1,0],ArrowDown:[1,0],ArrowLeft:[0,-1],ArrowRight:[0,1]};function Z(n,t=4){if(typeof n=="string"||Number.isInteger(n)&&Math.abs(n)<1e9)return String(n);if(!Number.isFinite(n))return String(n).replace("Infinity","\u221E");let[e,o]=[Number(n.toPrecision(t)),Math.abs(n)];return o<.001||o>=1e6?e.toExponential():String(e)}var At=([n,t,e,o])=>`rgba(${n},${t},${e},${o/255})`;function jo(n,t){let[e,o]=[n*t>0?Math.min(Math.abs(n),Math.abs(t)):0,Math.max(-n,t)];return r=>{if(!Number.isFinite(r))return Number.isNaN(r)?Lt:$t;let i=o>e?(Math.abs(r)-e)/(o-e):r&&.3;return[...r<0?zo:Do,255*(e?.12+.88*i:i**.6)]}}function Ot(n,t){let[e,o]=[p("div.axes"),p("div")],r=null,i="",s=St(n,async()=>{let l=await t(r).catch(u=>u.message);e.hidden=typeof l=="string",Pt(d,()=>{if(typeof l=="string")return E(o,p("p.muted",{},l));E(o,l.height?Vo(l,a):p("p.muted",{},"It has no elements."));let u=JSON.stringify([l.shape,l.view.rows,l.view.columns]);u!==i&&E(e,Fo(l,a)),i=u,c=l.view})}),c;function a(l){let u=r?.at.length===c.at.length?r:c;r={...u,...l(u)},s()}let d=Object.assign(p("div.heatmap",{},e,o),{refresh:s});return s(),d}function Fo({shape:n,view:t},e){if(n.length<2)return[];let o=(i,s,c)=>{let a=()=>e(l=>{let u=d.selectedIndex,m=l.at.map((h,f)=>[u,l.rows,l.columns].includes(f)?0:h);return{[i]:u,[s]:l[s]===u?l[i]:l[s],at:m,span:null}}),d=p("select",{"aria-label":`Axis of the ${i}`,"data-key":i,onchange:a},n.map((l,u)=>p("option",{selected:u===t[i]},`axis ${u} (${l})`)));return p("label",{},c,d)},r=n.flatMap((i,s)=>{if(i<2||s===t.rows||s===t.columns)return[];let c=p("output",{},String(t.at[s])),a=()=>{c.value=d.value,e(l=>({at:l.at.with(s,d.valueAsNumber)}))},d=p("input",{type:"range",max:i-1,value:t.at[s],"aria-label":`Index on axis ${s}`,"data-key":`axis ${s}`,oninput:a});return p("label.wide",{},`axis ${s}`,d,c)});return[o("rows","columns","\u2193"),o("columns","rows","\u2192"),...r]}function Vo(n,t){let{height:e,width:o,steps:r,view:i}=n,s=Array.from(Je(n)),c=s.filter(Number.isFinite),a=c.reduce((k,P)=>Math.min(k,P),c[0]??0),d=c.reduce((k,P)=>Math.max(k,P),a),l=jo(a,d),u=typeof s[0]=="string",m=u||e<=Et.rows&&o<=Et.columns,h=r[0]*r[1]>1,f=p("canvas",{width:o,height:e,style:`opacity: ${m?.55:1}`}),g=new ImageData(o,e);if(!u)for(let[k,P]of s.entries())g.data.set(l(+P),k*4);f.getContext("2d")?.putImageData(g,0,0);let b=h?`Each cell is the largest of ${r.map(L).join("\xD7")}. Click to zoom.`:"",x=p("small.readout",{"aria-live":"polite"},b),y=p("i",{hidden:!0}),[v,S]=[0,0],A=()=>i.at.map((k,P)=>P===i.rows?k+v*r[0]:P===i.columns?k+S*r[1]:k),$=(k,P)=>{[v,S]=[Math.max(0,Math.min(k,e-1)),Math.max(0,Math.min(P,o-1))],y.hidden=!1,y.style.cssText=`top: ${100*v/e}%; left: ${100*S/o}%;
      height: ${100/e}%; width: ${100/o}%`;let N=Z(s[v*o+S],7);x.textContent=`${h?"largest from ":""}[${A().join(", ")}] = ${N}`},z=()=>h&&t(()=>({at:A(),span:Math.max(...r,32)})),Q=()=>{y.hidden=!0,x.textContent=b},He=p("div.plane",{tabIndex:0,role:"img","aria-label":`Heatmap of ${e} by ${o} cells`,"data-key":"plane",style:`height: ${m?e*20:Math.min(Math.max(e*5,24),140)}px;
        grid-template-columns: repeat(${o}, minmax(0, 1fr))`,onpointermove({clientX:k,clientY:P}){let N=f.getBoundingClientRect(),[ae,_]=[(P-N.top)/N.height,(k-N.left)/N.width];$(Math.floor(ae*e),Math.floor(_*o))},onpointerleave:Q,onblur:Q,onclick:z,onkeydown(k){let P=_o[k.key];if(k.key==="Enter")z();else if(P)$(v+P[0],S+P[1]);else return;k.preventDefault()}},f,m&&s.map(k=>p("span",{},Z(k,3))),y),ze=Array.from({length:33},(k,P)=>At(l(a+(d-a)*P/32))),be=(k,P,N)=>s.some(N)&&[p("b",{style:`background: ${At(P)}`}),k],w=p("small.legend",{hidden:u},!!c.length&&[Z(a,3),p("i",{style:`background: linear-gradient(90deg, ${ze.join()})`}),Z(d,3)],be("NaN",Lt,Number.isNaN),be("\u221E",$t,k=>Math.abs(k)===1/0)),M=()=>t(({at:k,rows:P,columns:N})=>({at:k.map((ae,_)=>_===P||_===N?0:ae),span:null})),O=p("button.link",{hidden:!i.span,"data-key":"out",onclick:M},"Zoom out");return[He,w,p("div.foot",{},x,O)]}function Xe(n,t,e,o){let r=p("div");return n.ask("constant_details",{graph:t,value:e}).then(i=>{if(!i)return;let{absent:s,statistics:c,elements:a,shape:d,bytes:l,whole:u}=i,m=async f=>u?Tt({whole:u,shape:d},f):n.ask("constant_slice",{graph:t,value:e,view:f}),h=d.reduce((f,g)=>f*g,1);E(r,Y(s?[s]:[]),B("Elements",[c&&Wo(c),c&&q([["count",`${L(h)} \xB7 ${G(l,"B")}`],...Go(c,h)]),a?p("pre",{},a):!s&&(n.live||u)&&Ot(n,m)]),B("In Python",[n.live&&!s&&p("pre.snippet",{},`session.graph.value(${JSON.stringify(o)}).constant`)]))}),r}function Go({mean:n,deviation:t,zeros:e,nans:o,infinities:r},i){return[["mean",Z(n)],["deviation",Z(t)],["zeros",`${Number((100*e/i).toPrecision(3))}%`],["NaN",o>0&&p("b.removed",{},L(o))],["infinite",r>0&&p("b.removed",{},L(r))]]}function Wo({histogram:n,minimum:t,maximum:e}){let[o,r]=[Math.max(...n),(e-t)/n.length],i=(s,c)=>p("i",{style:`height: ${s&&2+98*s/o}%`,title:`${L(s)} from ${Z(t+c*r)}`});return p("div.histogram",{},p("div",{role:"img","aria-label":"Histogram"},n.map(i)),p("small",{},p("span",{},Z(t)),p("span",{},Z(e))))}async function Ct(n,t,e,o){let r=await n.busy(n.ask("trace",{graph:n.after,node:t,way:e,depth:o}));r&&n.light({nodes:r,dim:!0,label:W(r.length-1,e.slice(0,-1))})}async function Rt(n){let{nodes:t,label:e}=n.lit??{},o=t&&await n.busy(n.ask("isolate",{graph:n.after,nodes:t}));o!==void 0&&(n.light(null),n.isolate({graph:o,label:`Isolated: ${e}`}))}function Nt(n){let t=(e,o)=>{let r=()=>n.selection&&"node"in n.selection&&Ct(n,n.selection.node,e,null);n.action({label:`Trace ${e}`,keys:[o],run:r})};t("producers","u"),t("consumers","w"),n.live&&n.action({label:"Isolate what is lit",keys:["i"],run:()=>Rt(n)})}function Bt(n,t){let e=p("select",{"aria-label":"How far to trace"},["all","1","2","4","8","16","32"].map(c=>p("option",{},c))),o=p("div"),r,i=async c=>{r=c,await Ct(n,t,c,Number(e.value)||null),n.live&&E(o,qo(n))};e.onchange=()=>r&&i(r);let s=c=>p("button",{onclick:()=>i(c),"aria-label":`Trace ${c}`},c);return p("div",{},p("div.buttons",{},s("producers"),s("consumers"),e),o)}function qo(n){let[t,e]=[n.after,n.lit],o=n.history.title.match(/\.\w+$/)?.[0]??".onnx",r=p("input",{value:`region${o}`,size:11,"aria-label":"File to save the region in"}),i=p("p.muted"),s=async()=>{let a=await n.command("save_region",{graph:t,nodes:e?.nodes,path:r.value});E(i,a&&`Saved ${a}`)};return[p("div.buttons",{},p("button",{onclick:()=>{n.light(e),Rt(n)}},"Isolate"),p("button",{onclick:s},"Save as"),r),i]}var Ko=[],Zo=[],Ht={title:"Node",side:"right",css:Mt,setup:Nt,mount(n,t){let e=0,o=async()=>{let r=++e,{selection:i}=t;if(i||await t.settled(),r!==e)return;let s=await(i?t.busy(Uo(t,i)):kt(t));r===e&&E(n,s)};t.on("select",o),t.on("frame",o),o()}};async function Uo(n,t){let e=l=>{let u=m=>n.ask(l,{graph:m,...t});return Promise.all([n.before===n.after?void 0:u(n.before),u(n.after)])},o=[p("p.muted",{},"The selection is not in this step.")],r=(l,u)=>Promise.all(l.map(m=>m(n,u)));if("node"in t){let[[l,u],m]=await Promise.all([e("node_details"),r(Ko,t.node)]),h=u??l;if(!h)return o;let[f]=h.inputs.length?[]:h.outputs.filter(g=>g.constant!==void 0);return[...Yo(n,h,l??h,It(l,u)),f&&Xe(n,u?n.after:n.before,f.value,f.name),...B("Trace",[u&&Bt(n,t.node)]),...m,Jo(n,h.kind)]}let[[i,s],c]=await Promise.all([e("value_details"),r(Zo,t.value)]),a=s??i;if(!a)return o;let d=a.constant&&Xe(n,s?n.after:n.before,t.value,a.name);return[...Xo(n,a,i??a,It(i,s)),d,...c]}function It(n,t){return!t&&p("span.tag.removed",{},"\u2212 removed")||n===null&&p("span.tag.added",{},"+ added")}function ge(n,t){return n===t?[t]:[n!==void 0&&p("del",{},n),t!==void 0&&p("ins",{},t)]}var Ce=(n,t,e)=>e.map(([o,r])=>p("button.link",{onclick:()=>n.show({node:o})},`${t} ${r}`));function Yo(n,t,e,o){let[,r,i,s]=t.kind,c=Object.keys({...e.attrs,...t.attrs}),a=(d,l,u,m)=>B(d,[...u,...m.filter(({port:h})=>!u.some(f=>f.port===h))].map(h=>{let[f,g]=[m,u].map(x=>x.find(y=>y.port===h.port)),b=()=>n.select({value:h.value});return p("div.port",{},p("span.muted",{},h.port),p("button.link.name",{onclick:b,title:h.name},ge(f?.name,g?.name)),p("code",{},ge(f?.type,g?.type),h.constant&&!/×/.test(h.constant)&&` = ${h.constant}`),p("div.peers",{},h.constant===void 0&&Ce(n,l,h.peers)))}));return[p("h3",{},p("i.swatch",{style:`background: ${K(t.category)}`}),ge(e.kind[1],r),p("small",{},[i,s?`opset ${s}`:""].join(" ")),o),t.name&&p("p.name",{},t.name),...Y(t.problems),...B("Attributes",c.length?[q(c.map(d=>[d,ge(e.attrs[d],t.attrs[d])]))]:[]),...a("Inputs","\u2190",t.inputs,e.inputs),...a("Outputs","\u2192",t.outputs,e.outputs),...B("Runs after",Ce(n,"\u2190",t.controls))]}function Jo(n,t){let e=p("details",{hidden:!0},p("summary",{},`About ${t[1]}`));return n.ask("documentation",{kind:t}).then(o=>{e.hidden=!o,e.append(p("p.doc",{},o?.trim()))}),e}function Xo(n,t,e,o){return[p("h3",{},t.role,o),p("p.name",{},t.name),...Y(t.problems),q([["type",ge(e.type,t.type)],["in the file",t.declared],["also named",t.aliases.join(", ")]]),...B("Made by",Ce(n,"\u2190",t.producers)),...B("Read by",Ce(n,"\u2192",t.readers))]}var zt=`.explorer .pass {
  display: grid;
  width: 100%;
  padding: 4px 8px;
  border: 0;
  text-align: left;
  & b {
    overflow: hidden;
    font-weight: 500;
    text-overflow: ellipsis;
  }
  &[aria-current="true"] {
    background: var(--group);
  }
  &.upcoming {
    color: var(--muted);
  }
}
`;var Dt={title:"Passes",side:"left",css:zt,mount(n,t){let e=()=>{let{steps:o,upcoming:r,index:i}=t.history,s=o.map(({name:c,summary:a},d)=>p("button.pass",{"aria-current":d===i,onclick:()=>t.goto(d)},p("b",{},c),p("small",{},a)));E(n,s,t.live&&r.map(({name:c})=>p("div.pass.upcoming",{},p("b",{},c))))};t.on("history",e),e()}};var Re=[Dt,Ht];var en=/(-?)(?:(name|op|category|dtype|shape|attr):)?(?:"([^"]*)"?|(\S+))/g,Qe="[^\\t]*";function _t(n){let t=new Map;for(let{entries:e,gone:o}of n){for(let r of e)t.set(r[0][0],r);for(let r of o)t.delete(r)}return t}function tn(n,t){let e=n??(t.includes("=")?"attr":""),o=e==="shape"||e==="attr"?t.replace(/[[\]() ]/g,""):t;e==="shape"&&(o=o.replace(/×|(?<=[\d*?])x|x(?=[\d*?])/g,","));let r=o.split(/\*+/).map(i=>i.replace(/[^\w\s]/g,s=>s<"\x7F"?`\\${s}`:s)).join(Qe);return e?new RegExp(e==="name"?`	name:${Qe}${r}`:`	${e}:${r}	`):new RegExp(`	(name|op):${Qe}${r}|	is:${r}	`)}function jt(n,t){let e=[...n.values()];for(let[,o,r,i,s]of t.toLowerCase().matchAll(en)){let c=tn(r,i??s);e=e.filter(([,a])=>c.test(a)!==!!o)}return{nodes:e.map(([o])=>o[0]),listed:e.slice(0,1e3).map(([o])=>o)}}function Ft(n,{node:t,way:e,depth:o}){let r=new Map([...n].map(([s,c])=>[s,e==="producers"?c[2]:[]]));if(e==="consumers")for(let[s,c]of n)for(let a of c[2])r.get(a)?.push(s);let i=new Map([[t,0]]);for(let[s,c]of i)for(let a of c===o?[]:r.get(s)??[])i.has(a)||i.set(a,c+1);return[...i.keys()]}var Ne=class n{constructor(t){this.lines=t;({history:this.history,requests:this.requests}=JSON.parse(t[0]))}lines;live=!1;history;requests;indexed;static async unpack(t){let e=xe(t).stream().pipeThrough(new DecompressionStream("gzip"));return new n((await new Response(e).text()).split(`
`))}async ask(t,e){if(t==="scenes"){let{before:r,after:i}=e,s=c=>[c,this.find("scene",{before:r,after:i,key:c})??null];return Object.fromEntries(e.keys.map(s))}if(t==="search")return jt(this.index(e),e.query);if(t==="trace")return Ft(this.index(e),e);let o=this.find(t,e);if(o===void 0)throw new Error("This page does not include that. Open the model in a notebook.");return o}index({graph:t}){if(this.indexed?.[0]!==t){let e=this.upTo(t).map(o=>this.find("index_changes",{of:o}));this.indexed=[t,_t(e)]}return this.indexed?.[1]}upTo(t){let e=[...new Set(this.history.steps.map(o=>o.graph))];return e.slice(0,e.indexOf(t)+1)}find(t,e){let o=this.upTo(e.graph).reverse();for(let r of"graph"in e?o.map(i=>({...e,graph:i})):[e]){let i=Object.keys(r).sort(),s=this.requests[t+JSON.stringify(i.map(c=>r[c]))];if(s!==void 0)return JSON.parse(this.lines[s+1])}return t.endsWith("_details")?null:void 0}select(){}listen(){}};var on=40,nn=[["attention","in a name or an op"],["op:Conv*","* is any text"],["dtype:f16","element type"],["shape:1x3x*","a shape, or one dim"],["group=2","an attribute"],["dynamic","also constant, problem"],["-op:Add","leave out"]];function Vt(n){let t=p("input.search",{type:"search",placeholder:"Search  /","aria-label":"Search",spellcheck:!1}),e=p("div.results",{hidden:!0,role:"region","aria-label":"Search results",tabIndex:-1}),o={nodes:[],listed:[]},r=null,i=-1,s=!1;function c(l){i=o.nodes.indexOf(l),n.show({node:l});for(let u of e.querySelectorAll("[data-node]"))u.ariaCurrent=String(u.dataset.node===String(l)),u.ariaCurrent==="true"&&u.scrollIntoView({block:"nearest"})}function a(l,u){let m=new Map;for(let f of l)m.has(f[3][u])||m.set(f[3][u],[]),m.get(f[3][u])?.push(f);let h=([f,g,...[b,x]])=>p("button",{"data-node":f,onclick:()=>c(f)},g,p("small",{},[...x.slice(u),b].join("/")));return[...m].flatMap(([f,g])=>{if(f===void 0||g.length===1)return g.map(h);let b=u+1;for(;g.every(v=>v[3][b]!==void 0&&v[3][b]===g[0][3][b]);)b++;let x=p("summary",{},g[0][3].slice(u,b).join("/"),p("small",{},L(g.length))),y=o.listed.length<=on||g.length===o.listed.length;return[p("details",{open:y},x,a(g,b))]})}async function d(){if(!s){s=!0;for(let l="";l!==`${n.after} ${t.value}`;){l=`${n.after} ${t.value}`;let u=t.value.trim();[o,i]=[u&&await n.busy(n.ask("search",{graph:n.after,query:u}))||{nodes:[],listed:[]},-1];let{nodes:h,listed:f}=o,g=u?{nodes:h,label:`${u}: ${W(h.length,"node")}`}:null;(g||n.lit===r)&&(r=g,n.light(r));let b=f.length<h.length?`The first ${L(f.length)} of `:"",x=p("p.muted",{},`${b}${W(h.length,"node")}`,h.length>0&&" \xB7 Enter goes to the next");E(e,u&&x,h.length?a(f,0):q(nn))}s=!1}}return t.oninput=d,t.onfocus=()=>{e.hidden=!1,e.children.length||d()},t.onkeydown=l=>{l.key!=="Enter"||!o.nodes.length||(l.preventDefault(),c(o.nodes.at((l.shiftKey?Math.max(i,0)-1:i+1)%o.nodes.length)))},n.root.addEventListener("focusin",({target:l})=>{l!==t&&!e.contains(l)&&(e.hidden=!0)}),n.on("search",l=>{t.value=l,t.focus(),d()}),n.on("frame",()=>r&&d()),n.on("look",()=>{!r||n.lit===r||([r,t.value]=[null,""],e.replaceChildren())}),n.action({label:"Search",keys:["/"],run:()=>[t.focus(),t.select()]}),[t,e]}var rn={left:640,right:1e3},sn={left:"M2 3h12v10H2zM6 3v10",right:"M2 3h12v10H2zM10 3v10"};function Gt(n,t,e){let o=new Map,r=e.map(u=>p("button",{role:"tab",onclick:()=>a(u)},u.title)),i=p(`aside.${t}`,{hidden:!0},e.length>1&&p("div.tabs",{role:"tablist"},r)),s=e[0],c=!1;function a(u){if(i.hidden=!u,l.ariaPressed=String(!!u),!u)return;let m=u!==s;s=u;for(let[h,f]of r.entries())f.ariaSelected=String(e[h]===u);for(let[h,f]of o)f.hidden=h!==u;if(!o.has(u)){let h=i.appendChild(p("div.panel",{role:"tabpanel","aria-label":u.title}));o.set(u,h),u.mount(h,n)}m&&n.emit("panel",u.title)}let l=V(n,t==="left"?"Pass list":"Side panel",[t==="left"?"[":"]"],sn[t],()=>{c=!0,a(i.hidden?s:null)});if(n.on("panel",u=>{let m=e.find(h=>h.title===u);m&&(c=!0,a(m))}),n.on("select",u=>{u&&t==="right"&&!c&&n.emit("panel",s.title)}),n.on("width",u=>{c||a(u>=rn[t]?s:null)}),t==="right"){let u=e.map((m,h)=>String(h+1));n.action({label:"Show a tab",keys:u,run:m=>n.emit("panel",e[u.indexOf(m)].title)})}return[i,l]}var Be=class{constructor(t){this.model=t}model;live=!0;name=Math.random().toString(36).slice(2);sent=0;waiting=new Map;get history(){return JSON.parse(this.model.get("_history"))}ask(t,{data:e,...o},r=!1){if(t==="opening"){let s=JSON.parse(this.model.get("_opening"));if(s.before===o.before&&s.after===o.after)return Promise.resolve(s.scenes)}let i=`${this.name}${this.sent++}`;return new Promise((s,c)=>{this.waiting.set(i,{resolve:s,reject:c}),this.model.send({id:i,method:t,params:o,command:r},void 0,e?[e]:[])})}select(t){this.model.set("_target",t),this.model.save_changes()}listen(t){this.model.on("change:_history",()=>t("history",this.history));for(let e of["target","overlay","lit"]){let o=()=>t(e,this.model.get(`_${e}`)??null);this.model.on(`change:_${e}`,o),this.model.get(`_${e}`)&&o()}this.model.on("msg:custom",(e,[o])=>{let r=()=>JSON.parse(new TextDecoder().decode(o));if(e.event)return t(e.event,r());let i=this.waiting.get(e.id??"");i&&(this.waiting.delete(e.id??""),e.history&&t("history",JSON.parse(e.history)),e.error===void 0?i.resolve(r()):i.reject(new Error(e.error)))})}};var Wt={ArrowUp:[0,-1],ArrowDown:[0,1],ArrowLeft:[-1,0],ArrowRight:[1,0]},Ie=4e3,qt=80;function Kt(n,t){let{viewport:e}=t;function o(a){let{box:d}=a;n.select(d.item===void 0?null:te(d.item)),t.cursor=d.group??null,t.bringIntoView(a)}function r(a,d){let{root:l}=t,u=t.selectedBox();if(!l)return;let[m,h]=u?u.inner?[u.x+u.w/2,u.y]:R(u):R(e.area),f={x:m-Ie,y:h-Ie,w:2*Ie,h:2*Ie},g=y=>{let[v,S]=[R(y)[0]-m,R(y)[1]-h],A=v*a+S*d;return A>(a?y.w:y.h)/2?A+2.5*Math.abs(v*d+S*a):Number.POSITIVE_INFINITY},b=fe(l,f,[m,h]).filter(({box:y})=>I(n.mode,y.sides)),x=u?b.filter(y=>Number.isFinite(g(y))).sort((y,v)=>g(y)-g(v)):b;x.length&&o(x[0])}function i(){let a=t.selectedBox(),d=a&&t.root&&X(t.root,u=>!!u.inner&&D(u,a)),l=a?.inner?a.box.group:d?.at(-1)?.box.group;l&&(t.cursor=l,t.toggle(l))}let s=a=>Wt[a.replace("Shift+","")],c=Object.keys(Wt);n.action({label:"Select the next box that way",keys:c,run:a=>r(...s(a))}),n.action({label:"Pan",keys:c.map(a=>`Shift+${a}`),run:a=>e.pan(-s(a)[0]*qt,-s(a)[1]*qt)}),n.action({label:"Open or close the group",keys:["Enter"],run(){let a=t.selectedBox()?.box.group;a&&t.toggle(a)}}),n.action({label:"Close the group around",keys:["Backspace"],run:i})}var Zt=150,Ut=84,an=36;function Yt(n){let{viewport:t}=n,e=p("canvas"),o=p("div"),r=p("div.minimap",{hidden:!0,"aria-hidden":!0},e,o),i=[],s=[1,1];function c(a){let[d,l]=n.sideways?[Zt*1.4,Ut]:[Ut*1.4,Zt],u=Math.min(d/a.w,l/a.h),[m,h]=[a.w,a.h].map(g=>Math.max(an,Math.round(g*u)));s=[m/a.w,h/a.h],Object.assign(e,{width:m*devicePixelRatio,height:h*devicePixelRatio}),Object.assign(e.style,{width:`${m}px`,height:`${h}px`});let f=e.getContext("2d");new ie(f,n.look,t,1).thumbnail(a,s[0]*devicePixelRatio,s[1]*devicePixelRatio)}return n.afterPaint.push(()=>{let{root:a,look:d}=n,{area:l}=t,u=24/t.zoom,m=!a||l.x<u&&l.y<u&&l.x+l.w>a.w-u&&l.y+l.h>a.h-u;if(r.hidden!==m&&(r.hidden=m),m)return;let h=[a,d.colours,d.mode,d.light,d.heat];h.some((v,S)=>v!==i[S])&&c(a),i=h;let f=(v,S)=>Math.max(0,Math.min(S,v)),[g,b]=[f(l.x,a.w),f(l.y,a.h)],[x,y]=[f(l.x+l.w,a.w)-g,f(l.y+l.h,a.h)-b];o.style.cssText=`translate:${g*s[0]}px ${b*s[1]}px;width:${x*s[0]}px;height:${y*s[1]}px`}),r.onpointerdown=r.onpointermove=a=>{if(a.buttons!==1)return;r.setPointerCapture(a.pointerId);let{left:d,top:l}=e.getBoundingClientRect(),{zoom:u,width:m,height:h}=t,[f,g]=[(a.clientX-d)/s[0],(a.clientY-l)/s[1]];t.set({x:m/2-f*u,y:h/2-g*u,zoom:u})},r}var Jt=4;function Xt(n,t){let{viewport:e}=t,{canvas:o}=e,r=p("div.tooltip",{hidden:!0}),i=new Map,s=0,c=({offsetX:l,offsetY:u})=>t.root?Te(t.root,...e.toGraph(l,u),4/e.zoom,n.mode):{around:[]};function a(l,u=0,m=0){let h=l.box?.box,f=l.net?.values??h?.values??(l.row?.value===void 0?void 0:[l.row.value]);(h!==t.hovered.box||f?.[0]!==t.hovered.values?.[0])&&(t.hovered={box:h,values:f},t.repaint()),o.style.cursor=h||f?"pointer":"";let g=ln(l);if(r.hidden=!g.length,!g.length)return;E(r,g.map(x=>p("div",{},x)));let b=Math.max(0,Math.min(u+14,e.width-r.offsetWidth-4));r.style.translate=`${b}px ${m>e.height-90?m-r.offsetHeight-10:m+18}px`}function d({box:l,row:u,net:m}){let h=l?.box,f=u?.value??(m??h)?.values?.[0];u?.item!==void 0?n.show(te(u.item)):f!==void 0&&f>=0?h?.kind==="in"?n.show({value:f}):n.select({value:f}):h?.group?(h.item!==void 0&&n.select({node:h.item}),t.toggle(h.group)):n.select(h?.item===void 0?null:te(h.item))}return o.onpointerdown=l=>{l.button>1||(o.setPointerCapture(l.pointerId),i.set(l.pointerId,[l.clientX,l.clientY]),s=i.size>1?Number.POSITIVE_INFINITY:0,n.root.focus({preventScroll:!0}))},o.onpointermove=l=>{let u=i.get(l.pointerId);if(!u)return a(c(l),l.offsetX,l.offsetY);let[m,h]=[l.clientX-u[0],l.clientY-u[1]];if(s+=Math.hypot(m,h),s<=Jt)return;i.set(l.pointerId,[l.clientX,l.clientY]),r.hidden=!0,e.pan(m/i.size,h/i.size);let f=[...i].find(([g])=>g!==l.pointerId)?.[1];if(f){let[g,b]=[f[0]-l.clientX,f[1]-l.clientY],x=Math.hypot(g,b)/(Math.hypot(g+m,b+h)||1);e.zoomBy(x,l.offsetX+g/2,l.offsetY+b/2)}},o.onpointerup=l=>{!i.delete(l.pointerId)||s>Jt||l.button||(d(c(l)),a({around:[]}))},o.onpointercancel=l=>i.delete(l.pointerId),o.onpointerleave=()=>a({around:[]}),o.addEventListener("wheel",l=>{let u=l.ctrlKey||l.metaKey;if(!u&&n.live&&!n.root.matches(":focus-within"))return;l.preventDefault(),r.hidden=!0;let[m,h]=[l.deltaX,l.deltaY].map(f=>f*(l.deltaMode?30:1));u?e.zoomBy(Math.exp(-Math.max(-30,Math.min(30,h))/130),l.offsetX,l.offsetY):l.shiftKey?e.pan(-m-h,0):e.pan(-m,-h)},{passive:!1}),r}function ln({box:n,row:t,net:e}){if(e)return[e.was===void 0?e.label:`${e.was||"?"} \u2192 ${e.label||"?"}`,e.stubs?`Also read by ${W(e.stubs,"distant box").replace("xs","xes")}`:""].filter(Boolean);if(t?.kind==="stub")return[`Go to ${t.text}`];let o=n?.box;if(!o?.group||n?.inner)return[];let r=["added","removed","changed","types refined"],i=o.changes?.flatMap((s,c)=>s?`${s} ${r[c]}`:[])??[];return[`${o.title}: ${W(o.count??0,"node")}`,i.join(", ")].filter(Boolean)}function Qt(n,t){let e=null,o=0,r=s=>{t.variables=s,t.repaint()},i=()=>n.ask("variable_values").then(r,()=>{});t.afterPaint.push(()=>{!t.variableEnds.length||e===n.after||(e=n.after,i())}),n.onKernel("runner",s=>{r(s),clearTimeout(o),o=setTimeout(i,150)})}var eo=["before","diff","after"];function to(n,t,...e){Kt(n,t),Qt(n,t);let{canvas:o,ghost:r}=t.viewport;return p("div.stage",{},o,r,p("div.top",{},cn(n,t),dn(n)),p("div.bottom",{},e,un(n)),Yt(t),hn(n),Xt(n,t))}function cn(n,t){let e=p("nav.crumbs",{"aria-label":"Place in the graph",hidden:!0}),o="";return t.afterPaint.push(()=>{if(!t.root)return;let[r,i]=R(t.selectedBox()??t.viewport.area),s=Te(t.root,r,i,0,n.mode).around.map(({box:d})=>d),c=s.map(d=>d.title).join("/");if(c===o)return;o=c,e.hidden=!s.length;let a=(d,l)=>p("button",{onclick:()=>t.fit(l)},d);E(e,a("graph"),s.slice(-5).map(d=>a(d.title,d.group)))}),e}function dn(n){let t=p("div.chips"),e=(r,i)=>r&&p("button.chip",{onclick:i,"aria-label":`Dismiss: ${r}`},r,_e(ce)),o=()=>{let{base:r,history:i}=n,s=typeof r=="number"?r!==i.index&&`step ${r}`:r?.label;E(t,e(n.region?.label,()=>n.isolate(null)),e(n.lit?.label,()=>n.light(null)),e(s&&`Compared with ${s}`,()=>n.compare(null)))};return n.on("look",o),n.on("frame",o),t}function un(n){let t=eo.map(a=>{let d=a==="diff"?"Show the diff":`Show the graph ${a} the step`,l=()=>{n.base===n.history.index&&n.compare(null),n.setMode(a)};return n.action({label:d,keys:[a[0]],run:l}),p("button",{onclick:l,"aria-label":d,title:`${d} (${a[0]})`},a)}),e=()=>n.live||n.history.index===n.history.steps.length-1,o="Lay out the result alone",r=()=>e()&&n.compare(n.history.index);n.action({label:o,keys:["t"],run:r});let i=p("button",{onclick:r,"aria-label":o,title:`${o} (t)`},"tidy"),s=p("div.segments",{role:"group"},t,i),c=()=>{let a=n.base===n.history.index;s.hidden=!n.history.index&&n.base===null||!!n.region;for(let[d,l]of t.entries())l.ariaPressed=String(!a&&n.mode===eo[d]);i.ariaPressed=String(a),i.hidden=!e()};return n.on("look",c),n.on("frame",c),c(),s}function hn(n){let t=p("div.message",{role:"alert",hidden:!0}),e=()=>{t.hidden=!0};return n.on("message",o=>{E(t,p("span",{},o),U("Dismiss",ce,e)),t.hidden=!o}),n.on("frame",e),t}var oo=`/* The graph, and what floats over it. */
.explorer {
  & .stage {
    position: relative;
    flex: 1;
    min-width: 0;
    overflow: hidden;
    & > * {
      position: absolute;
    }
    & > canvas {
      width: 100%;
      height: 100%;
      cursor: grab;
      touch-action: none;
    }
    & > .ghost {
      opacity: 0;
      pointer-events: none;
    }
    & > :is(.top, .bottom) {
      left: 8px;
      display: grid;
      gap: 4px;
      justify-items: start;
      max-width: calc(100% - 16px);
      pointer-events: none;
      & > * {
        pointer-events: auto;
      }
    }
    & > .top {
      top: 6px;
    }
    & > .bottom {
      bottom: 8px;
    }
  }
  & .crumbs {
    display: flex;
    max-width: 100%;
    border: 1px solid var(--line);
    border-radius: 6px;
    background: var(--paper);
    font-size: 11px;
    & button {
      padding: 1px 5px;
      overflow: hidden;
      border: 0;
      text-overflow: ellipsis;
      white-space: nowrap;
    }
    & button + button::before {
      margin: 0 6px 0 -3px;
      color: var(--muted);
      content: "\u203A";
    }
  }
  & .chips {
    display: flex;
    flex-wrap: wrap;
    gap: 4px;
  }
  & .chip {
    display: flex;
    gap: 4px;
    align-items: center;
    padding: 1px 4px 1px 9px;
    border-color: var(--lit);
    border-radius: 11px;
    background: color-mix(in srgb, var(--lit) 18%, var(--paper));
  }
  & .minimap {
    right: 8px;
    bottom: 8px;
    overflow: hidden;
    border: 1px solid var(--line);
    border-radius: 5px;
    background: var(--paper);
    cursor: pointer;
    touch-action: none;
    & canvas {
      display: block;
    }
    & div {
      position: absolute;
      top: 0;
      min-width: 4px;
      min-height: 4px;
      border: 1px solid var(--accent);
      border-radius: 2px;
      background: color-mix(in srgb, var(--accent) 12%, transparent);
    }
  }
  & .tooltip {
    top: 0;
    max-width: 340px;
    padding: 3px 8px;
    border-radius: 5px;
    background: var(--ink);
    color: var(--paper);
    font-size: 11px;
    overflow-wrap: anywhere;
    pointer-events: none;
  }
  & .message {
    inset: 8px 8px auto;
    display: flex;
    gap: 8px;
    justify-content: space-between;
    max-height: 50%;
    padding: 4px 4px 4px 12px;
    overflow: auto;
    border: 1px solid var(--problem);
    border-left-width: 4px;
    border-radius: 6px;
    background: var(--paper);
    box-shadow: var(--shadow);
    & span {
      align-self: center;
      white-space: pre-wrap;
      overflow-wrap: anywhere;
    }
  }
  & .help {
    position: absolute;
    inset: 12px;
    display: grid;
    grid-template-columns: repeat(auto-fill, minmax(270px, 1fr));
    gap: 3px 28px;
    max-width: 920px;
    height: fit-content;
    max-height: calc(100% - 24px);
    padding: 16px 20px;
    margin: auto;
    overflow: auto;
    border: 1px solid var(--line);
    border-radius: 8px;
    background: var(--paper);
    box-shadow: var(--shadow);
    & div {
      display: flex;
      gap: 3px;
      align-items: center;
    }
    & span {
      flex: 1;
    }
  }
  & kbd {
    min-width: 18px;
    padding: 0 4px;
    border: 1px solid var(--line);
    border-radius: 4px;
    background: var(--group);
    font: inherit;
    text-align: center;
  }
  & :is(.results, .legend) {
    padding: 4px 8px 6px;
    border: 1px solid var(--line);
    border-radius: 7px;
    background: var(--paper);
  }
  & .results {
    top: 6px;
    right: 8px;
    width: min(250px, 60%);
    max-height: 66%;
    overflow: auto;
    outline: 0;
    box-shadow: var(--shadow);
    overscroll-behavior: contain;
    & :is(button, summary) {
      width: 100%;
      padding: 1px 4px;
      margin: 0;
      overflow: hidden;
      border: 0;
      color: inherit;
      font: inherit;
      letter-spacing: 0;
      text-align: left;
      text-overflow: ellipsis;
      text-transform: none;
      white-space: nowrap;
    }
    & button {
      display: block;
    }
    & small {
      margin-left: 6px;
    }
    & details > :not(summary) {
      width: calc(100% - 10px);
      margin-left: 10px;
    }
    & [aria-current="true"] {
      background: var(--group);
      color: var(--accent);
    }
  }
  & .legend {
    width: 190px;
    max-height: 280px;
    overflow: auto;
    font-size: 11px;
    & > :is(div, label) {
      display: flex;
      align-items: center;
      justify-content: space-between;
      overflow-wrap: anywhere;
    }
    & .icon {
      width: 20px;
      height: 20px;
    }
    & i {
      flex: 1;
      height: 8px;
    }
    & input {
      flex: none;
      width: 58px;
      padding: 0 4px;
      margin-top: 2px;
    }
  }
}
`;var no=`.explorer-host {
  width: 100%;
  height: 620px;
  min-height: 260px;
  overflow: hidden;
  resize: vertical;
}

.explorer {
  --line: color-mix(in srgb, var(--border) 55%, var(--paper));
  --shadow: 0 2px 10px #0002;
  position: relative;
  display: flex;
  flex-direction: column;
  box-sizing: border-box;
  height: 100%;
  overflow: hidden;
  border: 1px solid var(--line);
  border-radius: 6px;
  outline: 0;
  background: var(--paper);
  color: var(--ink);
  font-size: 12px;
  line-height: 1.4;
  container-type: inline-size;
  color-scheme: light;

  &[data-theme="dark"] {
    color-scheme: dark;
  }
  &:focus-within {
    border-color: var(--accent);
  }
  & * {
    box-sizing: border-box;
    scrollbar-width: thin;
  }
  & [hidden] {
    /* biome-ignore lint/complexity/noImportantStyles: it must win over every display rule. */
    display: none !important;
  }
  & :focus-visible {
    outline: 2px solid var(--accent);
    outline-offset: -2px;
  }

  /* Controls, also for panels to use. */
  & :where(button, input, select) {
    padding: 2px 8px;
    border: 1px solid var(--line);
    border-radius: 5px;
    background: var(--paper);
    color: inherit;
    font: inherit;
  }
  & :where(button) {
    cursor: pointer;
  }
  & :where(button:hover, button[aria-pressed="true"]) {
    background: var(--group);
  }
  & :where(button:disabled, button[aria-disabled="true"]) {
    opacity: 0.35;
    cursor: default;
  }
  & :where(svg) {
    flex: none;
    width: 16px;
    height: 16px;
    fill: none;
    stroke: currentColor;
    stroke-width: 1.3;
    stroke-linecap: round;
    stroke-linejoin: round;
  }
  & .icon {
    display: inline-grid;
    flex: none;
    place-items: center;
    width: 26px;
    height: 26px;
    padding: 0;
    border: 0;
  }
  & .link {
    padding: 0;
    margin-right: 8px;
    border: 0;
    border-radius: 2px;
    background: none;
    color: var(--accent);
    text-align: left;
    overflow-wrap: anywhere;
    &:hover {
      text-decoration: underline;
    }
  }
  & .buttons {
    display: flex;
    flex-wrap: wrap;
    gap: 4px;
    margin: 6px 0;
  }
  & .segments {
    display: flex;
    width: max-content;
    padding: 2px;
    border: 1px solid var(--line);
    border-radius: 7px;
    background: var(--paper);
    & button {
      border: 0;
    }
    & [aria-pressed="true"] {
      background: var(--accent);
      color: var(--paper);
    }
  }
  & .tag {
    padding: 0 6px;
    border: 1px solid;
    border-radius: 8px;
    font-size: 10px;
    white-space: nowrap;
  }
  & :where(small, dt, .muted) {
    color: var(--muted);
    font-weight: 400;
  }
  & :where(small) {
    font-size: 11px;
  }
  & .added {
    color: var(--added);
  }
  & .removed {
    color: var(--removed);
  }
  & .changed {
    color: var(--changed);
  }
  & .refined {
    color: var(--refined);
  }
  & :where(del, ins) {
    margin-right: 6px;
  }
  & del {
    color: var(--muted);
  }
  & ins {
    color: var(--refined);
    text-decoration: none;
  }
  & p.problem {
    padding: 4px 8px;
    border-left: 3px solid var(--problem);
    background: color-mix(in srgb, var(--problem) 9%, var(--paper));
  }
  & :where(code, dd) {
    padding: 0;
    background: none;
    color: inherit;
    font: inherit;
    font-variant-numeric: tabular-nums;
  }
  & :where(h3) {
    display: flex;
    flex-wrap: wrap;
    gap: 0 6px;
    align-items: baseline;
    margin: 2px 0;
    font-size: 14px;
    font-weight: 600;
  }
  & :where(h4, summary) {
    margin: 12px 0 3px;
    color: var(--muted);
    font-size: 10px;
    font-weight: 600;
    letter-spacing: 0.05em;
    text-transform: uppercase;
  }
  & :where(summary) {
    cursor: pointer;
  }
  & :where(p) {
    margin: 4px 0;
  }
  & :where(dl) {
    display: grid;
    grid-template-columns: fit-content(48%) minmax(0, 1fr);
    gap: 2px 10px;
    margin: 4px 0;
  }
  & :where(dd) {
    margin: 0;
  }
}
`;function io(n,t){let e=new ve(t),o=new ResizeObserver(([{contentRect:v}])=>v.width&&e.emit("width",v.width));o.observe(e.root);let r=new Le(e),i=ft(e),s=gt(e,r),[[c,a],[d,l]]=["left","right"].map(v=>Gt(e,v,Re.filter(S=>S.side===v))),[u,m]=wt(e,r),[h,f]=Vt(e),g=to(e,r,m);g.append(f);let b=[h,u,xt(e,r),...s,e.live&&vt(e,r)];for(let v of Re)v.setup?.(e);let[x,y]=bt(e);return e.root.append(p("style",{},[no,et,oo,...Re.map(v=>v.css??"")].join("")),p("header",{},a,i,b,y,l),p("div.middle",{},c,g,d,x)),ot(e),n.classList.add("explorer-host"),n.append(e.root),e.connect(),()=>{o.disconnect(),e.emit("close")}}var ro=document.getElementById("explorer-recording");if(ro){let n=document.body.appendChild(p("div",{style:"height: 100vh; resize: none"}));Ne.unpack(ro.textContent??"").then(t=>{io(n,t),n.querySelector(".explorer")?.focus()})}var _i={render:({model:n,el:t})=>io(t,new Be(n))};export{_i as default};
